"""A batch's labels as padded tensors, so that no loss loops over images or regions."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from detectron2.utils import comm
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import box_iou

from .dense.loss import IGNORED

_PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Targets:
    boxes: Tensor  # (N, G, 4); padding has no area
    classes: Tensor  # (N, G); -1 for padding
    ignored: Tensor  # (N, G', 4): neither object nor background
    scores: Tensor  # (N, G) what a perfect box should score
    count: Tensor  # what losses divide by: the objects of a process's batch, on average

    @classmethod
    def of(
        cls, inputs: list[dict[str, Any]], device: torch.device, max_side: float = math.inf
    ) -> "Targets":
        """Objects with a side over `max_side` cannot be found, so they join the ignored boxes."""

        def padded(rows: list[Tensor], fill: int) -> Tensor:
            # The extra entry keeps G above 0 in a batch without objects.
            spare = rows[0].new_zeros(1, *rows[0].shape[1:])
            return pad_sequence([*rows, spare], True, fill)[:-1].to(device)

        boxes = padded([x["instances"].gt_boxes.tensor for x in inputs], 0)
        classes = padded([x["instances"].gt_classes for x in inputs], -1)
        ignored = padded([x.get("ignore_boxes", torch.zeros(0, 4)) for x in inputs], 0)
        fields = [x["instances"].get_fields() for x in inputs]
        scores = padded([f.get("gt_scores", torch.ones(len(f["gt_classes"]))) for f in fields], 0)
        too_large = _longer_side(boxes)[..., None] > max_side
        classes = classes.masked_fill(too_large[..., 0], -1)
        ignored = torch.cat([ignored, (boxes * too_large)[:, too_large[..., 0].any(0)]], dim=1)
        return cls(boxes * ~too_large, classes, ignored, scores, _count(classes))

    @classmethod
    def of_objects(cls, objects: Tensor) -> "Targets":
        """From the (N, G, 6) "objects" of a batch of planes."""
        boxes, kinds = objects[..., :4], objects[..., 4:5]
        classes = kinds[..., 0].long().clamp(min=-1)
        ignored = boxes * (kinds == IGNORED)
        return cls(boxes * (kinds >= 0), classes, ignored, objects[..., 5], _count(classes))

    def __getitem__(self, images: Tensor) -> "Targets":
        boxes, classes = self.boxes[images], self.classes[images]
        return Targets(boxes, classes, self.ignored[images], self.scores[images], self.count)

    def touching(self, image: Tensor, windows: Tensor) -> "Targets":
        """For each of the (B, 4) windows in its (B,) image, only the boxes that touch it.

        A crowd has about as many regions as objects, so all pairs would not fit in memory.
        """
        (own, real), (ignored, is_ignored) = (
            _touching(boxes, image, windows) for boxes in (self.boxes, self.ignored)
        )
        image = image[:, None]
        return Targets(
            self.boxes[image, own] * real[..., None],
            self.classes[image, own].masked_fill(~real, -1),
            self.ignored[image, ignored] * is_ignored[..., None],
            self.scores[image, own],
            self.count,
        )

    def with_sides(self, shortest: float, longest: float) -> "Targets":
        """Only the objects whose longer side is in that range. The others become background.

        So do ignored boxes that are too small to hold such an object.
        """
        kept = (_longer_side(self.boxes) >= shortest) & (_longer_side(self.boxes) <= longest)
        return replace(
            self,
            boxes=self.boxes * kept[..., None],
            classes=self.classes.masked_fill(~kept, -1),
            ignored=self.ignored * (_longer_side(self.ignored) >= shortest)[..., None],
        )

    @property
    def real(self) -> Tensor:
        return self.classes >= 0

    def iou(self, boxes: Tensor) -> Tensor:
        """(N, K, 4) -> (N, K, G)."""
        return _iou(boxes, self.boxes)

    def touches_ignored(self, boxes: Tensor) -> Tensor:
        """(N, K, 4) -> (N, K)."""
        return (_iou(boxes, self.ignored) > 0).any(2)


def _count(classes: Tensor) -> Tensor:
    count = (classes >= 0).sum()
    if comm.get_world_size() > 1:
        torch.distributed.all_reduce(count)
    return count.clamp(min=1) / comm.get_world_size()


def _longer_side(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).amax(-1)


def _iou(a: Tensor, b: Tensor) -> Tensor:
    return torch.vmap(box_iou)(a, b).nan_to_num_(0)  # two boxes without area give 0 / 0


def _touching(boxes: Tensor, image: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
    """(B, G') columns of the (N, G, 4) boxes, in order and padded, and which are no padding."""
    rows_at_once = max(_PAIRS_AT_ONCE // boxes.shape[1], 1)
    pairs = []
    for rows in torch.arange(len(image), device=image.device).split(rows_at_once):
        row, column = torch.where(_iou(windows[rows, None], boxes[image[rows]])[:, 0] > 0)
        pairs.append((rows[row], column))
    row, column = map(torch.cat, zip(*pairs, strict=True))
    slot = torch.arange(len(row), device=row.device) - torch.searchsorted(row, row)
    columns = row.new_full((len(image), int(slot.max()) + 1 if len(row) else 1), -1)
    columns[row, slot] = column
    return columns, columns >= 0
