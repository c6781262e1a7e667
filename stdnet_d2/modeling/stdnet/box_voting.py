"""From scored boxes to detections: NMS, then box voting (Gidaris and Komodakis, 2015)."""

from dataclasses import dataclass

import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torchvision.ops import batched_nms, box_iou, clip_boxes_to_image


@dataclass(frozen=True)
class BoxVoting:
    score_thresh: float
    nms_thresh: float
    vote_thresh: float
    max_detections: int
    classes_compete: bool  # one box an object, with its likeliest class, not one for each class

    def __call__(
        self, boxes: Tensor, probabilities: Tensor, region: Tensor, size: tuple[int, int]
    ) -> Instances:
        """One image's detections, best first, from (K, 4) boxes and (K, classes) probabilities."""
        boxes = clip_boxes_to_image(boxes, size)
        scores = probabilities.sum(1, keepdim=True) if self.classes_compete else probabilities
        on_frame = (boxes[:, 2:] > boxes[:, :2]).all(1, keepdim=True)
        rows, group = torch.where((scores > self.score_thresh) & on_frame)
        boxes, scores = boxes[rows], scores[rows, group]
        keep = batched_nms(boxes, scores, group, self.nms_thresh)[: self.max_detections]

        voters = (box_iou(boxes[keep], boxes) >= self.vote_thresh) & (group[keep, None] == group)
        votes = voters * scores
        return Instances(
            size,
            pred_boxes=Boxes(votes @ boxes / votes.sum(1, keepdim=True)),
            scores=scores[keep].clamp(max=1),
            pred_classes=probabilities[rows[keep]].argmax(1)
            if self.classes_compete
            else group[keep],
            pred_regions=region[rows[keep]],
        )
