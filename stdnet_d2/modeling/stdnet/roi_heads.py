"""The header on conv5 (STDnet), and the cascade of three (STDnet++, section 3.3.2)."""

from collections.abc import Sequence
from typing import Any, cast

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import CNNBlockBase, ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.sampling import subsample_labels
from torch import Tensor, nn

from ...ops import align_in_regions
from ..resnet import build_stage
from ..targets import Targets
from .box_loss import box_loss
from .box_voting import Candidates
from .regions import STRIDE, Proposals, Regions


class Header(nn.Module):
    """conv5, a classifier and a class-agnostic box regressor."""

    def __init__(
        self,
        conv5: list[CNNBlockBase],
        num_classes: int,
        iou_thresh: float,
        box_weights: tuple[float, ...],
    ) -> None:
        super().__init__()
        self.iou_thresh = iou_thresh
        self.transform = Box2BoxTransform(box_weights)
        self.conv5 = nn.Sequential(*conv5)
        self.cls_score = nn.Linear(conv5[-1].out_channels, num_classes + 1)
        self.bbox_pred = nn.Linear(conv5[-1].out_channels, 4)
        for layer, std in ((self.cls_score, 0.01), (self.bbox_pred, 0.001)):
            nn.init.normal_(layer.weight, std=std)
            nn.init.zeros_(layer.bias)

    def forward(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        summary = self.conv5(pooled).float().mean((2, 3))
        return self.cls_score(summary).float(), self.bbox_pred(summary).float()


@ROI_HEADS_REGISTRY.register()
class STDnetROIHeads(nn.Module):
    @configurable
    def __init__(
        self,
        *,
        headers: list[Header],
        num_classes: int,
        resolution: int,
        samples_per_image: int,
        positive_fraction: float,
        box_loss_type: str,
    ) -> None:
        super().__init__()
        self.headers = cast(Sequence[Header], nn.ModuleList(headers))
        self.num_classes = num_classes
        self.resolution = resolution
        self.samples_per_image = samples_per_image
        self.positive_fraction = positive_fraction
        self.box_loss_type = box_loss_type

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        heads = cfg.MODEL.ROI_HEADS
        return {
            "headers": [
                Header(build_stage(cfg, 5), heads.NUM_CLASSES, iou_thresh, box_weights)
                for iou_thresh, box_weights in cls._stages(cfg)
            ],
            "num_classes": heads.NUM_CLASSES,
            "resolution": cfg.MODEL.ROI_BOX_HEAD.POOLER_RESOLUTION,
            "samples_per_image": heads.BATCH_SIZE_PER_IMAGE,
            "positive_fraction": heads.POSITIVE_FRACTION,
            "box_loss_type": cfg.MODEL.ROI_BOX_HEAD.BBOX_REG_LOSS_TYPE,
        }

    @staticmethod
    def _stages(cfg: CfgNode) -> list[tuple[float, tuple[float, ...]]]:
        return [(cfg.MODEL.ROI_HEADS.IOU_THRESHOLDS[0], cfg.MODEL.ROI_BOX_HEAD.BBOX_REG_WEIGHTS)]

    def forward(self, features: Tensor, regions: Regions, proposals: Proposals) -> Candidates:
        """The last header's boxes, with the headers' mean probabilities."""
        if not len(proposals.boxes):
            return Candidates(
                proposals.boxes, proposals.boxes.new_zeros(0, self.num_classes), proposals.region
            )
        probabilities = []
        for header in self.headers:
            logits, deltas = header(self._pool(features, regions, proposals))
            probabilities.append(logits.softmax(1))
            boxes = header.transform.apply_deltas(deltas, proposals.boxes)
            proposals = proposals._replace(boxes=boxes)
        mean = torch.stack(probabilities).mean(0)[:, :-1]
        mean = mean if proposals.real is None else mean * proposals.real[:, None]
        return Candidates(proposals.boxes, mean, proposals.region)

    def losses(
        self, features: Tensor, regions: Regions, proposals: Proposals, targets: Targets
    ) -> dict[str, Tensor]:
        proposals = self._sample(regions, proposals, targets)
        own = targets[regions.image[proposals.region]]
        count = max(len(proposals.boxes), 1)
        losses = {}
        for stage, header in enumerate(self.headers):
            logits, deltas = header(self._pool(features, regions, proposals))
            labels, goals = self.label_boxes(proposals.boxes, own, header.iou_thresh)
            positive = (labels >= 0) & (labels < self.num_classes)
            moved = deltas[positive], proposals.boxes[positive], goals[positive]
            losses[f"loss_cls_stage{stage}"] = (
                F.cross_entropy(logits, labels, ignore_index=-1, reduction="sum") / count
            )
            losses[f"loss_box_stage{stage}"] = (
                box_loss(*moved, header.transform, self.box_loss_type) / count
            )
            boxes = header.transform.apply_deltas(deltas.detach(), proposals.boxes)
            proposals = proposals._replace(boxes=boxes)
        return losses

    def label_boxes(self, boxes: Tensor, own: Targets, iou_thresh: float) -> tuple[Tensor, Tensor]:
        """Each box's class (`num_classes` background, -1 neither) and its object's box.

        `own` holds, for each box, the targets of its image.
        """
        iou, match = own.iou(boxes[:, None])[:, 0].max(1)
        rows = torch.arange(len(boxes), device=boxes.device)
        otherwise = torch.where(own.touches_ignored(boxes[:, None])[:, 0], -1, self.num_classes)
        labels = torch.where(iou >= iou_thresh, own.classes[rows, match], otherwise)
        return labels, own.boxes[rows, match]

    def _sample(self, regions: Regions, proposals: Proposals, targets: Targets) -> Proposals:
        """A balanced draw from the proposals and the objects that the regions hold."""
        own = targets[regions.image]
        held = regions.holds(own.boxes) & own.real
        boxes = torch.cat([proposals.boxes, own.boxes[held]])
        region = torch.cat([proposals.region, held.nonzero()[:, 0]])
        labels, _ = self.label_boxes(boxes, own[region], self.headers[0].iou_thresh)
        budget = self.samples_per_image * len(targets.boxes)
        drawn = torch.cat(
            subsample_labels(labels, budget, self.positive_fraction, self.num_classes)
        )
        return Proposals(boxes[drawn], region[drawn])

    def _pool(self, features: Tensor, regions: Regions, proposals: Proposals) -> Tensor:
        local = proposals.boxes / STRIDE - regions.corner[proposals.region].repeat(1, 2)
        return align_in_regions(features, proposals.region, local, self.resolution)


@ROI_HEADS_REGISTRY.register()
class STDnetCascadeROIHeads(STDnetROIHeads):
    """Each header has its own conv5 and refines the boxes of the one before, at a stricter IoU."""

    @staticmethod
    def _stages(cfg: CfgNode) -> list[tuple[float, tuple[float, ...]]]:
        cascade = cfg.MODEL.ROI_BOX_CASCADE_HEAD
        return list(zip(cascade.IOUS, cascade.BBOX_REG_WEIGHTS, strict=True))
