"""Hungarian matching, and the focal, L1 and GIoU losses over the matched sets."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from fvcore.nn import sigmoid_focal_loss
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_convert, generalized_box_iou, generalized_box_iou_loss

from ..targets import Targets
from .decoder import Prediction

_ALPHA, _GAMMA = 0.25, 2.0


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
        wanted[image, query, column] = 1
        counted = ~targets.touches_ignored(corners.detach())
        counted[image, query] = True
        class_loss = (sigmoid_focal_loss(scored, wanted, _ALPHA, _GAMMA) * counted[..., None]).sum()
        if self.classes_compete:
            class_loss += _ALPHA * F.cross_entropy(logits[image, query], classes, reduction="sum")
        found, goals = corners[image, query], targets.boxes[image, match]
        class_weight, l1_weight, giou_weight = self.weights
        return {
            "loss_class": class_weight * class_loss / objects,
            "loss_l1": l1_weight * self._l1(found, goals, extent).sum() / objects,
            "loss_giou": giou_weight * generalized_box_iou_loss(found, goals).sum() / objects,
        }

    @torch.no_grad()
    def match(self, logits: Tensor, corners: Tensor, targets: Targets, extent: Tensor) -> Tensor:
        """(3, matches): the image, the query and the object of each cheapest one-to-one pair."""
        scored, column = self._scored(logits, targets.classes.clamp(min=0))
        scored = scored.take_along_dim(column[:, None], dim=2)
        if_object, if_not = (
            sigmoid_focal_loss(scored, torch.full_like(scored, truth), _ALPHA, _GAMMA)
            for truth in (1, 0)
        )
        class_weight, l1_weight, giou_weight = self.weights
        cost = (
            class_weight * (if_object - if_not)
            + l1_weight * self._l1(corners[:, :, None], targets.boxes[:, None], extent)
            - giou_weight * torch.vmap(generalized_box_iou)(corners, targets.boxes)
        )
        pairs = []
        # A diverged model should fail on its loss, which names the cause, and not in here.
        costs, real = cost.nan_to_num(0, 0, 0).cpu().numpy(), targets.real.cpu().numpy()
        for image, (matrix, is_real) in enumerate(zip(costs, real, strict=True)):
            queries, objects = linear_sum_assignment(matrix[:, is_real])
            pairs += [
                (image, *pair) for pair in zip(queries, is_real.nonzero()[0][objects], strict=True)
            ]
        return torch.tensor(pairs, dtype=torch.long, device=logits.device).view(-1, 3).T

    def _scored(self, logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
        """The logits that the focal loss sees, and the column of each class among them."""
        if self.classes_compete:
            return logits.logsumexp(2, keepdim=True), torch.zeros_like(classes)
        return logits, classes

    def _l1(self, a: Tensor, b: Tensor, extent: Tensor) -> Tensor:
        return (box_convert(a - b, "xyxy", "cxcywh") / (self.l1_unit or extent)).abs().sum(-1)
