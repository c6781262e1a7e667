"""From scored boxes to detections: NMS, then box voting (Gidaris and Komodakis, 2015)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from detectron2.config import CfgNode
from detectron2.modeling import detector_postprocess
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torchvision.ops import batched_nms, box_iou, clip_boxes_to_image, nms


class Candidates(NamedTuple):
    boxes: Tensor  # (K, 4)
    probabilities: Tensor  # (K, classes)
    region: Tensor  # (K,)


class Detections(NamedTuple):
    """Best first."""

    boxes: Tensor  # (K, 4)
    scores: Tensor  # (K,)
    classes: Tensor  # (K,)
    region: Tensor  # (K,)


@dataclass(frozen=True)
class BoxVoting:
    score_thresh: float
    nms_thresh: float
    vote_thresh: float
    max_detections: int
    classes_compete: bool  # one box an object, with its likeliest class, not one for each class

    @classmethod
    def for_config(cls, cfg: CfgNode, **more: float) -> "BoxVoting":
        return cls(
            cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST,
            cfg.MODEL.ROI_HEADS.NMS_THRESH_TEST,
            cfg.MODEL.STDNET.VOTE_THRESH,
            cfg.TEST.DETECTIONS_PER_IMAGE,
            cfg.MODEL.CLASSES_COMPETE,
            **more,
        )

    def __call__(self, found: Candidates, size: tuple[int, int]) -> Detections:
        """`size` is the image's height and width."""
        scores = found.probabilities
        scores = scores.sum(1, keepdim=True) if self.classes_compete else scores
        rows, group = torch.where(scores > self.score_thresh)
        boxes = clip_boxes_to_image(found.boxes[rows], size)
        (on_frame,) = torch.where((boxes[:, 2] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 1]))
        rows, group, boxes = rows[on_frame], group[on_frame], boxes[on_frame]
        scores = scores[rows, group]
        keep = self._suppress(boxes, scores, group, found.region[rows])
        classes = found.probabilities.argmax(1)[rows] if self.classes_compete else group

        voted = boxes[keep]
        if self.vote_thresh < 1:
            voters = (box_iou(voted, boxes) >= self.vote_thresh) & (group[keep, None] == group)
            votes = voters * scores
            voted = votes @ boxes / votes.sum(1, keepdim=True)
        return Detections(voted, scores[keep].clamp(max=1), classes[keep], found.region[rows[keep]])

    def _suppress(self, boxes: Tensor, scores: Tensor, group: Tensor, region: Tensor) -> Tensor:
        """The rows to keep, best first."""
        if self.classes_compete:
            return nms(boxes, scores, self.nms_thresh)[: self.max_detections]
        return batched_nms(boxes, scores, group, self.nms_thresh)[: self.max_detections]


def as_instances(found: Detections, frame: dict[str, Any]) -> Instances:
    """At the "height" and "width" that the model input `frame` asks for."""
    size = tuple(frame["image"].shape[1:])
    instances = Instances(
        size,
        pred_boxes=Boxes(found.boxes),
        scores=found.scores,
        pred_classes=found.classes,
        pred_regions=found.region,
    )
    wanted = frame.get("height", size[0]), frame.get("width", size[1])
    return instances if wanted == size else detector_postprocess(instances, *wanted)
