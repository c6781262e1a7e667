"""Merging the boxes of the regions and of the coarse branch."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ...linking.detections import NO_REGION
from ..stdnet.box_voting import BoxVoting


@dataclass(frozen=True)
class TwoBranchVoting(BoxVoting):
    """Also drops a small coarse box around a better box's centre.

    Such a box can be several times too large, which hides it from NMS.
    """

    shared_side: float  # up to which both branches find an object

    def _suppress(self, boxes: Tensor, scores: Tensor, group: Tensor, region: Tensor) -> Tensor:
        keep = super()._suppress(boxes, scores, group, region)
        low, high, group = boxes[keep, :2], boxes[keep, 2:], group[keep]
        coarse = region[keep] == NO_REGION
        (doubtful,) = torch.where(coarse & ((high - low).amax(1) <= self.shared_side))
        centres, rank = (low + high) / 2, torch.arange(keep.shape[0], device=boxes.device)
        inside = ((low[doubtful, None] < centres) & (centres < high[doubtful, None])).all(2)
        better = (rank < doubtful[:, None]) & (group == group[doubtful, None])
        return keep[~torch.zeros_like(coarse).scatter(0, doubtful, (inside & better).any(1))]
