"""What each cell should have said. No shape depends on the data, so a GPU is never waited for."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...inference.cell_maps import BOX_MAPS, BOX_UNIT, STRIDE

IGNORED, PADDING = -1, -2  # in place of a class
NAMELESS = 2**20  # an object that is to be found, but teaches no class
_LEAST_REACH = 3.2  # px: even an object on the corner of four cells has one this near
_REACH = 0.2  # of a side
_RIM = 2.0  # reaches; these cells learn the box, so that NMS finds them out, but hardly a score
_RIM_WEIGHT = 0.15
_FIT_SHARE = 0.25  # of the score, which depends on how well the cell's own box fits
_CLASS_WEIGHT = 0.3


def dense_losses(maps: Tensor, objects: Tensor) -> dict[str, Tensor]:
    """`objects` is (N, G, 6): x1, y1, x2, y2, the class, and the score of a perfect box."""
    images, _, height, width = maps.shape
    maps = maps.float().flatten(2).mT  # (N, H·W, 5 + classes)
    x, y = ((torch.arange(n, device=maps.device) + 0.5) * STRIDE for n in (width, height))
    cells = torch.cartesian_prod(y, x).flip(1)
    distance, match = _nearest_objects(x, y, objects)
    goal = objects.gather(1, match[..., None].expand(-1, -1, 6))
    centre, sides = (goal[..., :2] + goal[..., 2:4]) / 2, (goal[..., 2:4] - goal[..., :2]).clamp(1)

    # Each object weighs the same, however many cells it has.
    core, near = distance <= 1, distance <= _RIM
    cells_of = maps.new_zeros(images, objects.shape[1]).scatter_add_(1, match, core.float())
    share = 1 / cells_of.gather(1, match).clamp(min=1)
    count = (cells_of > 0).sum().clamp(min=images / 2)

    shift = (cells + maps[..., 1:3] * STRIDE - centre).abs() / sides.clamp(min=BOX_UNIT)
    reshaping = (maps[..., 3:BOX_MAPS] - (sides / BOX_UNIT).log()).abs()
    misfit = (2 * shift + reshaping).sum(2)
    box_weight = share * torch.where(core, 1.0, _RIM_WEIGHT * near)

    # A quality focal loss.
    logits = maps[..., 0]
    wanted = core * goal[..., 5] * (1 - _FIT_SHARE * misfit.detach().tanh())
    background = ~_in_ignored(x, y, objects) * torch.where(near, _RIM_WEIGHT * share, 1.0)
    # An object that teaches a low score would otherwise hardly be learnt.
    foreground = 2 * share / goal[..., 5].clamp(min=0.25)
    weight = torch.where(core, foreground, background) * (logits.sigmoid() - wanted).square()
    score = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")

    losses = {
        "loss_score": 2 * (score * weight).sum() / count,
        "loss_box": 0.4 * (misfit * box_weight).sum() / count,
    }
    if maps.shape[2] > BOX_MAPS:
        logits, classes = maps[..., BOX_MAPS:].mT, goal[..., 4].long().clamp(min=0)
        naming = F.cross_entropy(logits, classes, ignore_index=NAMELESS, reduction="none")
        losses["loss_class"] = _CLASS_WEIGHT * (naming * box_weight).sum() / count
    return losses


def _nearest_objects(x: Tensor, y: Tensor, objects: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell, (N, H·W) each: the distance to an object in its reaches, and which one."""
    low, high = objects[:, None, :, :2], objects[:, None, :, 2:4]
    centre, reach = (low + high) / 2, ((high - low) * _REACH).clamp(min=_LEAST_REACH)
    across = ((x[:, None] - centre[..., 0]) / reach[..., 0]).square()
    down = ((y[:, None] - centre[..., 1]) / reach[..., 1]).square()
    down = down.masked_fill(objects[:, None, :, 4] < 0, torch.inf)
    squared, match = (down[:, :, None] + across[:, None]).flatten(1, 2).min(2)
    return squared.sqrt(), match


def _in_ignored(x: Tensor, y: Tensor, objects: Tensor) -> Tensor:
    x1, y1, x2, y2, kind, _ = objects[..., None].unbind(2)
    across = (x > x1 - STRIDE) & (x < x2 + STRIDE) & (kind == IGNORED)
    down = (y > y1 - STRIDE) & (y < y2 + STRIDE)
    return (down.float().mT @ across.float() > 0).flatten(1)
