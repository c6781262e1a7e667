"""(N, H, W) maps that score "an object is centred in this cell"."""

import math

import torch
import torch.nn.functional as F
from fvcore.nn import sigmoid_focal_loss
from torch import Tensor

PRIOR_LOGIT = math.log(
    0.01 / 0.99
)  # where scores start, so that background does not swamp the loss
_NEIGHBOUR_WEIGHT = 0.1  # a peak one cell off is nearly as good


def centre_cells(boxes: Tensor, stride: float) -> Tensor:
    """The (x, y) cell that holds each box's centre: (..., 4) -> (..., 2)."""
    return ((boxes[..., :2] + boxes[..., 2:]) / (2 * stride)).floor().long()


def mark_centres(like: Tensor, boxes: Tensor, chosen: Tensor, stride: float) -> Tensor:
    """A map that is 1 at the centre of each of the (N, G, 4) boxes that (N, G) `chosen` marks."""
    _, height, width = like.shape
    x, y = centre_cells(boxes, stride).unbind(2)
    cells = y.clamp(0, height - 1) * width + x.clamp(0, width - 1)
    # Picking out the chosen ones would wait for a GPU.
    marks = like.new_zeros(len(like), height * width).scatter_add_(1, cells, chosen.to(like.dtype))
    return marks.clamp_(max=1).view_as(like)


def centre_loss(logits: Tensor, centres: Tensor, ignored: Tensor, stride: float) -> Tensor:
    """The summed focal loss. Cells that touch the (N, G, 4) `ignored` boxes are no negatives."""
    weight = 1 - (1 - _NEIGHBOUR_WEIGHT) * max_of_neighbours(centres)
    weight = torch.maximum(weight * ~_touched_cells(ignored, logits, stride), centres)
    return (sigmoid_focal_loss(logits, centres) * weight).sum()


def max_of_neighbours(maps: Tensor) -> Tensor:
    """A 3×3 maximum filter. On one channel, shifted maxima are far quicker than max_pool2d."""
    maps = F.pad(maps, (1, 1, 1, 1), value=-math.inf)
    maps = maps[:, :-2].maximum(maps[:, 1:-1]).maximum(maps[:, 2:])
    return maps[..., :-2].maximum(maps[..., 1:-1]).maximum(maps[..., 2:])


def only_peaks(logits: Tensor) -> Tensor:
    return logits.masked_fill(logits < max_of_neighbours(logits), -math.inf)


def _touched_cells(boxes: Tensor, like: Tensor, stride: float) -> Tensor:
    def along(low: Tensor, high: Tensor, cells: int) -> Tensor:
        start = torch.arange(cells, device=boxes.device) * stride
        return ((start + stride > low[..., None]) & (start < high[..., None])).float()

    x1, y1, x2, y2 = boxes.unbind(2)
    return along(y1, y2, like.shape[1]).mT @ along(x1, x2, like.shape[2]) > 0
