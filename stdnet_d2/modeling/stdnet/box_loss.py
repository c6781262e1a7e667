"""The regression loss of the RPN and of the headers."""

from detectron2.modeling.box_regression import Box2BoxTransform
from fvcore.nn import smooth_l1_loss
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss


def box_loss(
    deltas: Tensor, start: Tensor, goal: Tensor, transform: Box2BoxTransform, kind: str
) -> Tensor:
    """The summed loss of (K, 4) deltas that should move `start` boxes onto `goal` boxes."""
    if not deltas.isfinite().all():
        raise FloatingPointError("predicted boxes became infinite or NaN")
    if kind == "giou":
        return generalized_box_iou_loss(
            transform.apply_deltas(deltas, start), goal, reduction="sum"
        )
    return smooth_l1_loss(deltas, transform.get_deltas(start, goal), beta=0.0, reduction="sum")
