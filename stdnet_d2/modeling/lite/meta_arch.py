"""STDnet with motion and contrast as input, a cell head, a coarse branch and room for crowds."""

import math
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import META_ARCH_REGISTRY
from torch import Tensor

from ...data.motion import STILL
from ..contrast import with_local_contrast
from ..stdnet.box_voting import BoxVoting, Candidates
from ..stdnet.meta_arch import Search, STDnet
from ..stdnet.rcn import RegionContextNetwork
from ..stdnet.regions import Regions
from ..targets import Targets
from .box_voting import TwoBranchVoting
from .cell_head import CellHead
from .coarse import FAR_STEP, CoarseBranch
from .crowds import CrowdRCN

# The longer sides, in regions, that both branches learn, so that no object falls between them.
_SHARED_SIDES = 0.75, 1.25
_MOTION_STD = 32.0
_FIRST_CROWD = 256  # regions that a GPU takes on before it knows how many are needed


@META_ARCH_REGISTRY.register()
class STDnetLite(STDnet):
    """Each addition can be left out. A box of the coarse branch has the region -1."""

    @configurable
    def __init__(
        self,
        *,
        cell_head: CellHead | None,
        coarse: CoarseBranch | None,
        local_contrast: bool,
        **stdnet_parts: Any,
    ) -> None:
        super().__init__(**stdnet_parts)
        self.cell_head = cell_head
        self.coarse = coarse
        self.local_contrast = local_contrast
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        stdnet, lags = cfg.MODEL.STDNET, len(cfg.INPUT.MOTION_LAGS)
        mean = cfg.MODEL.PIXEL_MEAN + [STILL] * lags
        std = cfg.MODEL.PIXEL_STD + [_MOTION_STD] * lags
        trunk, early, late = cls._trunk(cfg, mean, std, added_channels=cfg.INPUT.LOCAL_CONTRAST)
        rcn = (CrowdRCN if stdnet.CROWDS else RegionContextNetwork)(cfg, early)
        heads, coarse, voting = cls._heads(cfg, late), None, BoxVoting.for_config(cfg)
        if stdnet.COARSE_CHANNELS:
            coarse = CoarseBranch(cfg, early)
            shared_side = _SHARED_SIDES[1] * stdnet.REGION_SIZE
            voting = TwoBranchVoting.for_config(cfg, shared_side=shared_side)
        own = {"coarse": coarse, "local_contrast": cfg.INPUT.LOCAL_CONTRAST}
        return {**trunk, "rcn": rcn, **heads, "box_voting": voting, **own}

    @classmethod
    def _heads(cls, cfg: CfgNode, late: ShapeSpec) -> dict[str, Any]:
        if cfg.MODEL.STDNET.HEAD == "anchors":
            return {**super()._heads(cfg, late), "cell_head": None}
        cell_head = CellHead(cfg, late.channels)
        return {"proposal_generator": None, "roi_heads": None, "cell_head": cell_head}

    def search(self, batch: Tensor, count: int | None = None) -> Search:
        if self.coarse is None:
            return super().search(batch, count)
        early = self._early_convolutions(batch)
        near = self.coarse(early)
        search = self._search_regions(early, count, partial(self.coarse.surroundings, near))
        # Objects too large for the coarse branch come into its range when seen from afar.
        far = self.coarse(self._early_convolutions(batch[..., ::FAR_STEP, ::FAR_STEP]))
        parts = search.candidates, *map(self.coarse.candidates, (near, far), (1, FAR_STEP))
        return search._replace(candidates=Candidates(*map(torch.cat, zip(*parts, strict=True))))

    def _search_without_waiting(self, batch: Tensor) -> Search:
        if not isinstance(self.rcn, CrowdRCN):
            return super()._search_without_waiting(batch)
        search = self.search(batch, count := max(self.rcn.max_regions, _FIRST_CROWD))
        # The first read of a result. Only a crowd needs another pass.
        while len(search.strong) == count and search.strong[-1]:
            search = self.search(batch, count := 4 * count)
        return search

    def _losses(self, early: Tensor, inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        if self.coarse is None:
            return super()._losses(early, inputs)
        targets, coarse = Targets.of(inputs, self.device), self.coarse(early)
        least, most = (share * self.rcn.side for share in _SHARED_SIDES)
        losses = self.coarse.losses(coarse, targets.with_sides(least, math.inf))
        surroundings = partial(self.coarse.surroundings, coarse)
        return losses | self._region_losses(early, targets.with_sides(0, most), surroundings)

    def _early_convolutions(self, batch: Tensor) -> Tensor:
        batch = with_local_contrast(batch) if self.local_contrast else batch
        return super()._early_convolutions(batch)

    def _head_candidates(self, late: Tensor, regions: Regions, strong: Tensor | None) -> Candidates:
        if self.cell_head is None:
            return super()._head_candidates(late, regions, strong)
        return self.cell_head(late, regions)

    def _head_losses(self, late: Tensor, regions: Regions, targets: Targets) -> dict[str, Tensor]:
        if self.cell_head is None:
            return super()._head_losses(late, regions, targets)
        return self.cell_head.losses(late, regions, targets)
