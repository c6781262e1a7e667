"""Anchor-free prediction, with a label assignment and a box loss made for tiny boxes.

A shift of two pixels halves the IoU of a 6 px box, so IoU is a poor guide to which cell should
answer for it. Cells are assigned by their distance to the object's centre, as RFLA does with
receptive fields, and boxes are compared by a normalised Wasserstein distance (NWD).

B: groups of cells, each within one image   P: cells a group
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss

from ..centre_maps import PRIOR_LOGIT
from ..targets import Targets

_MAX_LOG_SIZE = 4.0
_CLASS_WEIGHT = 0.25  # finding an object matters more than naming it


class Cells(NamedTuple):
    centres: Tensor  # (B, P, 2) in pixels
    logits: Tensor  # (B, P) how well the cell's box fits an object
    boxes: Tensor  # (B, P, 4)
    class_logits: Tensor  # (B, P, classes)

    @property
    def probabilities(self) -> Tensor:
        return self.logits.sigmoid()[..., None] * self.class_logits.softmax(2)


class CellPredictor(nn.Module):
    def __init__(self, channels: int, num_classes: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.locate = nn.Linear(channels, 5)  # the score, the centre's offset and the log size
        self.classify = nn.Linear(channels, num_classes)
        for layer in (self.locate, self.classify):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.zeros_(layer.bias)
        nn.init.constant_(self.locate.bias[:1], PRIOR_LOGIT)

    def forward(self, features: Tensor, cells: Tensor) -> Cells:
        """From (B, C, h, w) features and the (B, h·w, 2) x and y of their cells."""
        features = features.permute(0, 2, 3, 1).flatten(1, 2).float()
        logits, offset, size = self.locate(features).float().split([1, 2, 2], dim=2)
        centres = (cells + 0.5) * self.stride
        middle = centres + offset * self.stride
        half = size.clamp(-_MAX_LOG_SIZE, _MAX_LOG_SIZE).exp() * (1.5 * self.stride)
        boxes = torch.cat([middle - half, middle + half], dim=2)
        return Cells(centres, logits[..., 0], boxes, self.classify(features).float())

    def losses(self, cells: Cells, image: Tensor, targets: Targets, name: str) -> dict[str, Tensor]:
        """`image` (B,) is that of each group."""
        hull = cells.centres.amin(1) - self.stride, cells.centres.amax(1) + self.stride
        own = targets.touching(image, torch.cat(hull, dim=1))
        match, positive = assign_cells(cells.centres, own, self.stride)
        group, match = positive.nonzero()[:, 0], match[positive]
        boxes, goals = cells.boxes[positive], own.boxes[group, match]
        if not boxes.isfinite().all():
            raise FloatingPointError("predicted boxes became infinite or NaN")
        likeness = wasserstein_similarity(boxes, goals)

        # A quality focal loss: the score learns how good the cell's own box is.
        quality = torch.zeros_like(cells.logits)
        quality[positive] = likeness.detach() * own.scores[group, match]
        around = torch.cat([cells.centres - self.stride / 2, cells.centres + self.stride / 2], 2)
        weight = (cells.logits.sigmoid() - quality).square()
        weight = weight * (positive | ~own.touches_ignored(around))
        score = F.binary_cross_entropy_with_logits(cells.logits, quality, reduction="none")
        naming = F.cross_entropy(
            cells.class_logits[positive], own.classes[group, match], reduction="sum"
        )
        overlap_loss = generalized_box_iou_loss(boxes, goals)
        count = max(len(boxes), 8)
        return {
            f"loss_{name}_score": 2 * (score * weight).sum() / count,
            f"loss_{name}_box": (overlap_loss + 1 - likeness).sum() / count,
            f"loss_{name}_class": _CLASS_WEIGHT * naming / count,
        }


def assign_cells(centres: Tensor, own: Targets, stride: int) -> tuple[Tensor, Tensor]:
    """Each cell's nearest object, and whether it is near enough to answer for it: (B, P) each.

    An object reaches over the middle half of its box, and at least one cell each way, so even one
    that is smaller than a cell has about three.
    """
    middle, size = _middle_and_size(own.boxes[:, None])
    reach = (size / 4).clamp(min=stride)
    distance = ((centres[:, :, None] - middle) / reach).square().sum(3)
    nearest, match = distance.masked_fill(~own.real[:, None], torch.inf).min(2)
    return match, nearest <= 1


def wasserstein_similarity(boxes: Tensor, goals: Tensor) -> Tensor:
    """NWD in 0..1, of boxes seen as Gaussians. Each goal's own size is the unit of distance."""
    (middle, size), (goal_middle, goal_size) = _middle_and_size(boxes), _middle_and_size(goals)
    squared = (middle - goal_middle).square() + (size - goal_size).square() / 4
    return (-(squared.sum(-1) / goal_size.prod(-1).clamp(min=16) + 1e-8).sqrt()).exp()


def _middle_and_size(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
