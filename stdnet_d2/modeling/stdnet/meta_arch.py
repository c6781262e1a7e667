"""One branch of STDnet-ST (Fig. 2). The other branch is the same network one frame earlier."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import META_ARCH_REGISTRY, ROI_HEADS_REGISTRY, Backbone, build_backbone
from torch import Tensor, nn

from ...errors import InputError
from ...ops import describe_regions_at, gather_regions
from ..lite_keys import lite_keys_in
from ..normalizer import Normalizer
from ..targets import Targets
from .backbone import LateConvolutions, early_feature
from .box_voting import BoxVoting, Candidates, as_instances
from .rcn import RegionContextNetwork
from .regions import Regions
from .roi_heads import STDnetROIHeads
from .rpn import RegionRPN

Context = Callable[[Regions], Tensor] | None  # what to add to the regions' early features


class Search(NamedTuple):
    candidates: Candidates
    early: Tensor  # (1, C, H, W)
    regions: Regions
    strong: Tensor  # (R,) which pass the threshold; the others are the linker's free regions


@META_ARCH_REGISTRY.register()
class STDnet(nn.Module):
    """Takes Detectron2's standard inputs, and in training an optional "ignore_boxes" (K, 4).

    At inference each output holds "instances". For correlation linking it also holds "regions":
    the descriptors of the frame's top regions, whose rows the instances' `pred_regions` index.
    """

    @configurable
    def __init__(
        self,
        *,
        normalizer: Normalizer,
        backbone: Backbone,
        late: LateConvolutions,
        rcn: RegionContextNetwork,
        proposal_generator: RegionRPN,
        roi_heads: STDnetROIHeads,
        box_voting: BoxVoting,
        describes_regions: bool,
    ) -> None:
        super().__init__()
        self.normalizer = normalizer
        self.backbone = backbone
        self.early_feature = early_feature(backbone)
        self.late = late
        self.rcn = rcn
        self.proposal_generator = proposal_generator
        self.roi_heads = roi_heads
        self.box_voting = box_voting
        self.describes_regions = describes_regions
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        if keys := lite_keys_in(cfg):
            raise InputError(f"{keys[0]} needs MODEL.META_ARCHITECTURE STDnetLite")
        trunk, early, late = cls._trunk(cfg, cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD)
        parts = {**trunk, "rcn": RegionContextNetwork(cfg, early), **cls._heads(cfg, late)}
        return {**parts, "box_voting": BoxVoting.for_config(cfg)}

    @staticmethod
    def _trunk(
        cfg: CfgNode, mean: list[float], std: list[float], added_channels: int = 0
    ) -> tuple[dict[str, Any], int, ShapeSpec]:
        """The parts up to conv4, the early convolutions' width, and the late ones' shape."""
        backbone = build_backbone(cfg, ShapeSpec(channels=len(mean) + added_channels))
        early = backbone.output_shape()[early_feature(backbone)].channels
        late, linking = LateConvolutions(cfg, backbone, early), cfg.MODEL.LINKING
        parts = {
            "normalizer": Normalizer(mean, std, backbone.size_divisibility or 1),
            "backbone": backbone,
            "late": late,
            "describes_regions": linking.ENABLED and linking.AFFINITY == "correlation",
        }
        return parts, early, late.shape

    @classmethod
    def _heads(cls, cfg: CfgNode, late: ShapeSpec) -> dict[str, Any]:
        """Detectron2's own work on whole feature maps, and cannot be given regions."""
        if (name := cfg.MODEL.PROPOSAL_GENERATOR.NAME) != "RegionRPN":
            raise InputError(f"MODEL.PROPOSAL_GENERATOR.NAME: STDnet needs RegionRPN, not {name}")
        heads = ROI_HEADS_REGISTRY.get(name := cfg.MODEL.ROI_HEADS.NAME)
        if not (isinstance(heads, type) and issubclass(heads, STDnetROIHeads)):
            raise InputError(
                "MODEL.ROI_HEADS.NAME: STDnet needs STDnetROIHeads, STDnetCascadeROIHeads "
                f"or a subclass, not {name}"
            )
        return {
            "proposal_generator": RegionRPN(cfg, late.channels),
            "roi_heads": heads(cfg, {"res4": late}),
        }

    @property
    def device(self) -> torch.device:
        return self.normalizer.scale.device

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if self.training:
            batch = self.normalizer([x["image"] for x in batched_inputs])
            return self._losses(self._early_convolutions(batch), batched_inputs)
        # One at a time, so that a frame's result never depends on its batch.
        return [self._detect(frame) for frame in batched_inputs]

    def search(self, batch: Tensor, count: int | None = None) -> Search:
        """All that the network makes of one normalised image.

        Without `count`, weak regions skip the costly layers. With it, that many regions pass them
        and the weak ones are masked: no shape depends on the data, so a GPU is never waited for.
        """
        return self._search_regions(self._early_convolutions(batch), count)

    def _detect(self, frame: dict[str, Any]) -> dict[str, Any]:
        batch = self.normalizer([frame["image"]])
        search = self.search(batch) if batch.is_cpu else self._search_without_waiting(batch)
        found = self.box_voting(search.candidates, tuple(frame["image"].shape[1:]))
        output = {"instances": as_instances(found, frame)}
        if self.describes_regions:
            where = search.regions.image, search.regions.corner, search.regions.size
            output["regions"] = describe_regions_at(search.early, *where)
        return output

    def _search_without_waiting(self, batch: Tensor) -> Search:
        return self.search(batch, self.rcn.max_regions)

    def _search_regions(self, early: Tensor, count: int | None, context: Context = None) -> Search:
        chosen, scores = self.rcn.select(self.rcn(early), count)
        strong = scores > self.rcn.score_thresh
        passing: Any = count or strong.sum().clamp(min=1)
        regions = chosen[:passing]
        late = self._late_convolutions(early, regions, context)
        found = self._head_candidates(late, regions, strong if count else None)
        found = found._replace(probabilities=found.probabilities * strong[found.region, None])
        return Search(found, early, chosen, strong)

    def _losses(self, early: Tensor, inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        return self._region_losses(early, Targets.of(inputs, self.device, max_side=self.rcn.side))

    def _region_losses(
        self, early: Tensor, targets: Targets, context: Context = None
    ) -> dict[str, Tensor]:
        logits = self.rcn(early)
        losses = {"loss_rcn": self.rcn.loss(logits, targets)}
        regions = self.rcn.select_for_training(logits.detach(), targets)
        late = self._late_convolutions(early, regions, context)
        return losses | self._head_losses(late, regions, targets)

    def _early_convolutions(self, batch: Tensor) -> Tensor:
        return self.backbone(batch)[self.early_feature]

    def _late_convolutions(self, early: Tensor, regions: Regions, context: Context) -> Tensor:
        collected = gather_regions(early, regions.image, regions.corner, regions.size)
        return self.late(collected + context(regions) if context else collected, self.backbone)

    def _head_candidates(self, late: Tensor, regions: Regions, strong: Tensor | None) -> Candidates:
        proposals, _ = self.proposal_generator(late, regions, strong=strong)
        return self.roi_heads.region_candidates(late, regions, proposals)

    def _head_losses(self, late: Tensor, regions: Regions, targets: Targets) -> dict[str, Tensor]:
        proposals, losses = self.proposal_generator(late, regions, targets)
        return losses | self.roi_heads.region_losses(late, regions, proposals, targets)

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # ImageNet and Faster R-CNN weights have one conv5; every header starts from it.
        for key in list(weights):
            if found := re.fullmatch(r"(?:roi_heads\.)?res5\.(.+)", key):
                value = weights.pop(key)
                for stage in range(len(self.roi_heads.headers) if self.roi_heads else 0):
                    weights[f"{prefix}roi_heads.headers.{stage}.conv5.{found[1]}"] = value
        super()._load_from_state_dict(weights, prefix, *args)
