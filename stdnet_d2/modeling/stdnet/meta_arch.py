"""One branch of STDnet-ST (Fig. 2). The other branch is the same network one frame earlier."""

import re
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import (
    META_ARCH_REGISTRY,
    build_backbone,
    build_proposal_generator,
    build_roi_heads,
    detector_postprocess,
)
from torch import Tensor, nn

from ...ops import describe_regions, gather_regions
from ..normalizer import Normalizer
from ..targets import Targets
from .backbone import STDnetBackbone
from .box_voting import BoxVoting
from .rcn import RegionContextNetwork
from .regions import STRIDE, Regions
from .roi_heads import STDnetROIHeads
from .rpn import RegionRPN


@META_ARCH_REGISTRY.register()
class STDnet(nn.Module):
    """Takes Detectron2's standard inputs, and in training an optional "ignore_boxes" (K, 4).

    At inference each output holds "instances", whose `pred_regions` index the rows of "regions":
    the descriptors of the frame's top regions, which the correlation module compares.
    """

    @configurable
    def __init__(
        self,
        *,
        backbone: STDnetBackbone,
        rcn: RegionContextNetwork,
        proposal_generator: RegionRPN,
        roi_heads: STDnetROIHeads,
        box_voting: BoxVoting,
        normalizer: Normalizer,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.rcn = rcn
        self.proposal_generator = proposal_generator
        self.roi_heads = roi_heads
        self.box_voting = box_voting
        self.normalizer = normalizer
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        backbone = build_backbone(cfg)
        shapes = backbone.output_shape()
        return {
            "backbone": backbone,
            "rcn": RegionContextNetwork(cfg, shapes["res3"].channels),
            "proposal_generator": build_proposal_generator(cfg, shapes),
            "roi_heads": build_roi_heads(cfg, shapes),
            "box_voting": BoxVoting(
                cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST,
                cfg.MODEL.ROI_HEADS.NMS_THRESH_TEST,
                cfg.MODEL.STDNET.VOTE_THRESH,
                cfg.TEST.DETECTIONS_PER_IMAGE,
                cfg.MODEL.CLASSES_COMPETE,
            ),
            "normalizer": Normalizer(cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD),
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
        targets = Targets.of(inputs, self.device, max_side=self.rcn.size * STRIDE)
        early = self._early_convolutions([x["image"] for x in inputs])
        logits = self.rcn(early)
        regions = self.rcn.select_for_training(logits.detach(), targets)
        late = self.backbone.late_convolutions(_collect(early, regions))
        proposals, rpn_losses = self.proposal_generator(late, regions, targets)
        return {
            "loss_rcn": self.rcn.loss(logits, targets),
            **rpn_losses,
            **self.roi_heads.losses(late, regions, proposals, targets),
        }

    def _detect(self, frame: dict[str, Any]) -> dict[str, Any]:
        size = tuple(frame["image"].shape[1:])
        early = self._early_convolutions([frame["image"]])
        regions, scores = self.rcn.select(self.rcn(early))
        collected = _collect(early, regions)
        # Weak regions skip the costly layers, and still serve as the linker's free regions.
        strong = int((scores > self.rcn.score_thresh).sum())
        instances = self.box_voting(*self._boxes(collected[:strong], regions[:strong]), size)
        wanted = frame.get("height", size[0]), frame.get("width", size[1])
        if wanted != size:
            instances = detector_postprocess(instances, *wanted)
        return {"instances": instances, "regions": describe_regions(collected)}

    def _boxes(self, collected: Tensor, regions: Regions) -> tuple[Tensor, Tensor, Tensor]:
        """(K, 4) boxes, their (K, classes) probabilities and their (K,) regions."""
        if len(regions):
            late = self.backbone.late_convolutions(collected)
            proposals, _ = self.proposal_generator(late, regions)
            if len(proposals.boxes):
                return *self.roi_heads(late, regions, proposals), proposals.region
        none = self.normalizer.scale.new_zeros
        return none(0, 4), none(0, self.roi_heads.num_classes), regions.image[:0]

    def _early_convolutions(self, images: list[Tensor]) -> Tensor:
        return self.backbone(self.normalizer(images))["res3"]

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # ImageNet and Faster R-CNN weights have one conv5; every header starts from it.
        for key in list(weights):
            if found := re.fullmatch(r"(?:roi_heads\.)?res5\.(.+)", key):
                value = weights.pop(key)
                for stage in range(len(self.roi_heads.headers)):
                    weights[f"{prefix}roi_heads.headers.{stage}.conv5.{found[1]}"] = value
        super()._load_from_state_dict(weights, prefix, *args)


def _collect(features: Tensor, regions: Regions) -> Tensor:
    return gather_regions(features, regions.image, regions.corner, regions.size)
