"""One branch of STDnet-ST (Fig. 2). The other branch is the same network one frame earlier."""

import math
import re
from typing import Any, NamedTuple

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import (
    META_ARCH_REGISTRY,
    build_backbone,
    build_proposal_generator,
    build_roi_heads,
)
from torch import Tensor, nn

from ...data.motion import STILL
from ...engine.data.crops import FAR_STEP
from ...ops import describe_regions_at, gather_regions
from ..contrast import with_local_contrast
from ..normalizer import Normalizer
from ..targets import Targets
from .backbone import STDnetBackbone
from .box_voting import BoxVoting, Candidates, as_instances
from .cell_head import CellHead
from .coarse import CoarseBranch
from .rcn import RegionContextNetwork
from .regions import STRIDE, Regions
from .roi_heads import STDnetROIHeads
from .rpn import RegionRPN

# The longer sides, in regions, that both branches learn, so that no object falls between them.
_SHARED_SIDES = 0.75, 1.25
_MOTION_STD = 32.0
_FIRST_CROWD = 256  # regions that a GPU takes on before it knows how many are needed


class Search(NamedTuple):
    candidates: Candidates
    early: Tensor  # (1, C, H, W)
    regions: Regions
    strong: Tensor  # (R,) which pass the threshold; the others are the linker's free regions


@META_ARCH_REGISTRY.register()
class STDnet(nn.Module):
    """Takes Detectron2's standard inputs, and in training an optional "ignore_boxes" (K, 4).

    At inference each output holds "instances", whose `pred_regions` index the rows of "regions":
    the descriptors of the frame's top regions, which the correlation module compares. A box of
    the coarse branch has the region -1.
    """

    @configurable
    def __init__(
        self,
        *,
        backbone: STDnetBackbone,
        rcn: RegionContextNetwork,
        proposal_generator: RegionRPN | None,
        roi_heads: STDnetROIHeads | None,
        cell_head: CellHead | None,
        coarse: CoarseBranch | None,
        box_voting: BoxVoting,
        normalizer: Normalizer,
        local_contrast: bool,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.rcn = rcn
        self.proposal_generator: Any = proposal_generator
        self.roi_heads: Any = roi_heads
        self.cell_head = cell_head
        self.coarse = coarse
        self.box_voting = box_voting
        self.normalizer = normalizer
        self.local_contrast = local_contrast
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        lags = len(cfg.INPUT.MOTION_LAGS)
        mean = cfg.MODEL.PIXEL_MEAN + [STILL] * lags
        std = cfg.MODEL.PIXEL_STD + [_MOTION_STD] * lags
        backbone = build_backbone(cfg, ShapeSpec(channels=len(mean) + cfg.INPUT.LOCAL_CONTRAST))
        shapes = backbone.output_shape()
        early, late = shapes["res3"].channels, shapes["res4"].channels
        anchors, coarse = cfg.MODEL.STDNET.HEAD == "anchors", cfg.MODEL.STDNET.COARSE_CHANNELS > 0
        return {
            "backbone": backbone,
            "rcn": RegionContextNetwork(cfg, early),
            "proposal_generator": build_proposal_generator(cfg, shapes) if anchors else None,
            "roi_heads": build_roi_heads(cfg, shapes) if anchors else None,
            "cell_head": None if anchors else CellHead(cfg, late),
            "coarse": CoarseBranch(cfg, early) if coarse else None,
            "box_voting": BoxVoting(
                cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST,
                cfg.MODEL.ROI_HEADS.NMS_THRESH_TEST,
                cfg.MODEL.STDNET.VOTE_THRESH,
                cfg.TEST.DETECTIONS_PER_IMAGE,
                cfg.MODEL.CLASSES_COMPETE,
                _SHARED_SIDES[1] * cfg.MODEL.STDNET.REGION_SIZE if coarse else 0,
            ),
            "normalizer": Normalizer(mean, std),
            "local_contrast": cfg.INPUT.LOCAL_CONTRAST,
        }

    @property
    def device(self) -> torch.device:
        return self.normalizer.scale.device

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if self.training:
            return self._losses(batched_inputs)
        # One at a time, so that a frame's result never depends on its batch.
        return [self._detect(frame) for frame in batched_inputs]

    def _losses(self, inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        side, losses = self.rcn.size * STRIDE, {}
        targets = Targets.of(inputs, self.device, side if self.coarse is None else math.inf)
        early = self._early_convolutions(self.normalizer([x["image"] for x in inputs]))
        coarse = None
        if self.coarse is not None:
            coarse = self.coarse(early)
            losses = self.coarse.losses(
                coarse, targets.with_sides(_SHARED_SIDES[0] * side, math.inf)
            )
            targets = targets.with_sides(0, _SHARED_SIDES[1] * side)
        logits = self.rcn(early)
        losses["loss_rcn"] = self.rcn.loss(logits, targets)
        regions = self.rcn.select_for_training(logits.detach(), targets)
        late = self._late_convolutions(early, regions, coarse)
        if self.cell_head is not None:
            return losses | self.cell_head.losses(late, regions, targets)
        proposals, rpn_losses = self.proposal_generator(late, regions, targets)
        return losses | rpn_losses | self.roi_heads.losses(late, regions, proposals, targets)

    def _detect(self, frame: dict[str, Any]) -> dict[str, Any]:
        size = tuple(frame["image"].shape[1:])
        batch = self.normalizer([frame["image"]])
        if batch.is_cpu:
            search = self.search(batch)
        else:
            count = max(self.rcn.max_regions, _FIRST_CROWD * self.rcn.crowds)
            search = self.search(batch, count)
            # The first read of a result. Only a crowd needs another pass.
            while self.rcn.crowds and len(search.strong) == count and search.strong[-1]:
                search = self.search(batch, count := 4 * count)
        regions = search.regions
        return {
            "instances": as_instances(self.box_voting(search.candidates, size), frame),
            "regions": describe_regions_at(
                search.early, regions.image, regions.corner, regions.size
            ),
        }

    def search(self, batch: Tensor, count: int | None = None) -> Search:
        """All that the network makes of one normalised image.

        Without `count`, weak regions skip the costly layers. With it, that many regions pass them
        and the weak ones are masked: no shape depends on the data, so a GPU is never waited for.
        """
        early = self._early_convolutions(batch)
        coarse: Any = None if self.coarse is None else self.coarse(early)
        chosen, scores = self.rcn.select(self.rcn(early), count)
        strong = scores > self.rcn.score_thresh
        passing: Any = count or strong.sum().clamp(min=1)
        regions = chosen[:passing]
        late = self._late_convolutions(early, regions, coarse)
        if self.cell_head is not None:
            found = self.cell_head(late, regions)
        else:
            proposals, _ = self.proposal_generator(late, regions, strong=strong if count else None)
            found = self.roi_heads(late, regions, proposals)
        parts = [found._replace(probabilities=found.probabilities * strong[found.region, None])]
        if self.coarse is not None:
            # Objects too large for the coarse branch come into its range when seen from afar.
            far = self.coarse(self._early_convolutions(batch[..., ::FAR_STEP, ::FAR_STEP]))
            parts += [self.coarse.candidates(coarse), self.coarse.candidates(far, FAR_STEP)]
        return Search(Candidates(*map(torch.cat, zip(*parts, strict=True))), early, chosen, strong)

    def _early_convolutions(self, batch: Tensor) -> Tensor:
        return self.backbone(with_local_contrast(batch) if self.local_contrast else batch)["res3"]

    def _late_convolutions(self, early: Tensor, regions: Regions, coarse: Any) -> Tensor:
        collected = gather_regions(early, regions.image, regions.corner, regions.size)
        if self.coarse is not None:
            collected = collected + self.coarse.surroundings(coarse, regions)
        return self.backbone.late_convolutions(collected)

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # ImageNet and Faster R-CNN weights have one conv5; every header starts from it.
        for key in list(weights):
            if found := re.fullmatch(r"(?:roi_heads\.)?res5\.(.+)", key):
                value = weights.pop(key)
                for stage in range(len(self.roi_heads.headers) if self.roi_heads else 0):
                    weights[f"{prefix}roi_heads.headers.{stage}.conv5.{found[1]}"] = value
        super()._load_from_state_dict(weights, prefix, *args)
