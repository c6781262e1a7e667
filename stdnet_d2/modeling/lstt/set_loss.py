"""Hungarian matching, and the focal, L1 and GIoU losses over the matched sets."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_convert

from ...ops import upload
from ..dense.loss import NAMELESS
from ..targets import Targets
from .decoder import Prediction

_ALPHA, _GAMMA = 0.25, 2.0
_LEAST_SCORE = 0.01  # that an object teaches, since 0 stands for none


@dataclass(frozen=True)
class SetLoss:
    weights: tuple[float, float, float] = (2.0, 5.0, 2.0)  # focal, L1, GIoU
    l1_unit: float = 0.0  # pixels; 0 measures in image sides
    classes_compete: bool = False

    def __call__(
        self, predictions: list[Prediction], targets: Targets, extent: Tensor
    ) -> dict[str, Tensor]:
        """The losses per object, summed over predictions of the same shape: one a decoder layer."""
        logits, boxes = (torch.cat(parts) for parts in zip(*predictions, strict=True))
        objects = targets.count
        targets = targets[torch.arange(len(logits), device=logits.device) % len(targets.boxes)]
        corners = box_convert(boxes * extent, "cxcywh", "xyxy")
        image, query, match = self.match(logits, corners, targets, extent)

        classes = targets.classes[image, match]
        scored, column = self._scored(logits, classes)
        wanted = torch.zeros_like(scored)
        wanted[image, query, column] = targets.scores[image, match].clamp(min=_LEAST_SCORE)
        counted = ~targets.touches_ignored(corners.detach()) | wanted.any(2)
        class_loss = (_focal_loss(scored, wanted) * counted[..., None]).sum()
        if self.classes_compete:
            class_loss += _ALPHA * F.cross_entropy(
                logits[image, query], classes, ignore_index=NAMELESS, reduction="sum"
            )
        found, goals = corners[image, query], targets.boxes[image, match]
        class_weight, l1_weight, giou_weight = self.weights
        return {
            "loss_class": class_weight * class_loss / objects,
            "loss_l1": l1_weight * self._l1(found, goals, extent).sum() / objects,
            "loss_giou": giou_weight * (1 - _giou(found, goals)).sum() / objects,
        }

    @torch.no_grad()
    def match(self, logits: Tensor, corners: Tensor, targets: Targets, extent: Tensor) -> Tensor:
        """(3, matches): the image, the query and the object of each cheapest one-to-one pair."""
        scored, column = self._scored(logits, targets.classes.clamp(min=0))
        if_object, if_not = (
            _focal_loss(scored, torch.full_like(scored, truth)).take_along_dim(column[:, None], 2)
            for truth in (1, 0)
        )
        class_weight, l1_weight, giou_weight = self.weights
        cost = (
            class_weight * (if_object - if_not)
            + l1_weight * self._l1(corners[:, :, None], targets.boxes[:, None], extent)
            - giou_weight * _giou(corners[:, :, None], targets.boxes[:, None])
        )
        pairs = []
        # A diverged model should fail on its loss, which names the cause, and not in here.
        cost = cost.nan_to_num(0, 0, 0)
        tables = torch.cat([targets.real[:, None], cost], dim=1).cpu().numpy()  # in one wait
        for image, table in enumerate(tables):
            real = table[0].nonzero()[0]
            queries, objects = linear_sum_assignment(table[1:, real])
            pairs.append((np.full_like(queries, image), queries, real[objects]))
        return upload(np.concatenate(pairs, axis=1), logits.device, torch.long)

    def _scored(self, logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """The logits that the focal loss sees, and the column of each class among them."""
        if self.classes_compete:
            return logits.logsumexp(2, keepdim=True), torch.zeros_like(classes)
        return logits, classes

    def _l1(self, a: Tensor, b: Tensor, extent: Tensor) -> Tensor:
        return (box_convert(a - b, "xyxy", "cxcywh") / (self.l1_unit or extent)).abs().sum(-1)


def _focal_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """The quality focal loss (Li et al., 2020). It is the plain one where 0 or 1 is wanted."""
    weight = (
        torch.where(wanted > 0, _ALPHA, 1 - _ALPHA) * (logits.sigmoid() - wanted).abs() ** _GAMMA
    )
    return weight * F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")


def _giou(a: Tensor, b: Tensor) -> Tensor:
    """Of (..., 4) corners, which broadcast. torchvision's loss waits for a GPU several times."""

    def area(sides: Tensor) -> Tensor:
        return sides[..., 0] * sides[..., 1]

    (a_low, a_high), (b_low, b_high) = a.split(2, dim=-1), b.split(2, dim=-1)
    common = area((a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0))
    hull = area(a_high.maximum(b_high) - a_low.minimum(b_low)) + 1e-7
    union = area(a_high - a_low) + area(b_high - b_low) - common + 1e-7
    return common / union + union / hull - 1
