"""Detectron2's R-CNN, except that ignore regions give no negative samples.

The baselines and the pre-training stage use it. Its weights and its inference are the stock ones.
"""

from typing import Any

import torch
from detectron2.modeling import META_ARCH_REGISTRY, PROPOSAL_GENERATOR_REGISTRY, GeneralizedRCNN
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, Instances, pairwise_iou
from torch import Tensor


def _best_iou(boxes: Boxes, others: Boxes) -> Tensor:
    if not len(others):
        return boxes.tensor.new_zeros(len(boxes))
    return pairwise_iou(boxes, others).amax(1)


@PROPOSAL_GENERATOR_REGISTRY.register()
class IgnoreAwareRPN(RPN):
    """Takes, for each image, a pair of its objects and its ignored boxes."""

    def label_and_sample_anchors(
        self, anchors: list[Boxes], targets: list[tuple[Instances, Boxes]]
    ) -> tuple[list[Tensor], list[Tensor]]:
        labels, goals = super().label_and_sample_anchors(anchors, [pair[0] for pair in targets])
        every_anchor = Boxes.cat(anchors)
        for image_labels, (_, ignored) in zip(labels, targets, strict=True):
            negative = torch.where(image_labels == 0)[0]
            image_labels[negative[_best_iou(every_anchor[negative], ignored) > 0]] = -1
        return labels, goals


@META_ARCH_REGISTRY.register()
class IgnoreAwareRCNN(GeneralizedRCNN):
    """Goes with `IgnoreAwareRPN`, and with any of Detectron2's ROI heads."""

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if not self.training:
            return self.inference(batched_inputs)
        images = self.preprocess_image(batched_inputs)
        features = self.backbone(images.tensor)
        objects = [x["instances"].to(self.device) for x in batched_inputs]
        ignored = [Boxes(x.get("ignore_boxes", [])).to(self.device) for x in batched_inputs]
        targets = list(zip(objects, ignored, strict=True))
        proposals, rpn_losses = self.proposal_generator(images, features, targets)
        usable = [self._usable(p, *pair) for p, pair in zip(proposals, targets, strict=True)]
        return {**rpn_losses, **self.roi_heads(images, features, usable, objects)[1]}

    def _usable(self, proposals: Instances, objects: Instances, ignored: Boxes) -> Instances:
        boxes = proposals.proposal_boxes
        on_object = self.roi_heads.proposal_matcher.thresholds[1]
        return proposals[
            (_best_iou(boxes, ignored) == 0) | (_best_iou(boxes, objects.gt_boxes) >= on_object)
        ]
