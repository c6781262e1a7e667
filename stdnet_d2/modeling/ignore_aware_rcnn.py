"""Detectron2's R-CNN, except that ignore regions give no negative samples.

The baselines and the pre-training stage use it. Its weights and its inference are the stock ones.
"""

from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.modeling import META_ARCH_REGISTRY, PROPOSAL_GENERATOR_REGISTRY, GeneralizedRCNN
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import get_event_storage
from torch import Tensor
from torchvision.ops import box_iou

from ..errors import InputError

_IGNORED = -1  # the class of an ignore region


def _best_iou(boxes: Boxes, others: Boxes) -> Tensor:
    if not len(others):
        return boxes.tensor.new_zeros(len(boxes))
    return box_iou(boxes.tensor, others.tensor).amax(1)


@PROPOSAL_GENERATOR_REGISTRY.register()
class IgnoreAwareRPN(RPN):
    """The stock RPN, for which an instance of class -1 is an ignore region."""

    def label_and_sample_anchors(
        self, anchors: list[Boxes], gt_instances: list[Instances]
    ) -> tuple[list[Tensor], list[Tensor]]:
        objects = [image[image.gt_classes != _IGNORED] for image in gt_instances]
        labels, goals = super().label_and_sample_anchors(anchors, objects)
        every_anchor = Boxes.cat(anchors)
        for image_labels, image in zip(labels, gt_instances, strict=True):
            negative = torch.where(image_labels == 0)[0]
            ignored = image.gt_boxes[image.gt_classes == _IGNORED]
            image_labels[negative[_best_iou(every_anchor[negative], ignored) > 0]] = -1
        return labels, goals


@META_ARCH_REGISTRY.register()
class IgnoreAwareRCNN(GeneralizedRCNN):
    """Goes with `IgnoreAwareRPN`, and with any of Detectron2's ROI heads."""

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        parts = super().from_config(cfg)
        if not isinstance(parts["proposal_generator"], IgnoreAwareRPN):
            raise InputError(
                "MODEL.PROPOSAL_GENERATOR.NAME: IgnoreAwareRCNN needs IgnoreAwareRPN, "
                f"not {cfg.MODEL.PROPOSAL_GENERATOR.NAME}"
            )
        return parts

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if not self.training:
            return self.inference(batched_inputs)
        images = self.preprocess_image(batched_inputs)
        features = self.backbone(images.tensor)
        objects = [x["instances"].to(self.device) for x in batched_inputs]
        ignored = [Boxes(x.get("ignore_boxes", [])).to(self.device) for x in batched_inputs]
        both = list(map(_with_ignored, objects, ignored))
        proposals, rpn_losses = self.proposal_generator(images, features, both)
        usable = list(map(self._usable, proposals, objects, ignored))
        if self.vis_period and get_event_storage().iter % self.vis_period == 0:
            self.visualize_training(batched_inputs, proposals)
        return {**rpn_losses, **self.roi_heads(images, features, usable, objects)[1]}

    def _usable(self, proposals: Instances, objects: Instances, ignored: Boxes) -> Instances:
        boxes = proposals.proposal_boxes
        on_object = self.roi_heads.proposal_matcher.thresholds[1]
        return proposals[
            (_best_iou(boxes, ignored) == 0) | (_best_iou(boxes, objects.gt_boxes) >= on_object)
        ]


def _with_ignored(objects: Instances, ignored: Boxes) -> Instances:
    return Instances(
        objects.image_size,
        gt_boxes=Boxes.cat([objects.gt_boxes, ignored]),
        gt_classes=F.pad(objects.gt_classes, (0, len(ignored)), value=_IGNORED),
    )
