"""ρ of Eq. 1: how far each cell's content has moved in each short-term frame."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from torch import Tensor, nn

from .layers import Width, zeroed
from .pyramid import Pyramid


class Motion(NamedTuple):
    offsets: Tensor  # (N, hw, F, 2) in cells
    trust: Tensor  # (N, hw, F, H) each head's logit for each frame
    evidence: Tensor  # (N, hw, C) what the motion itself says of the cell


class OffsetsFromMaps(nn.Module):
    """The paper's form: one convolution over the concatenated maps of two frames.

    That is a sum of one convolution over each map, so a frame's two terms are computed once.
    """

    def __init__(self, width: Width) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2 * width.channels, 2, 3, padding=1, bias=False)
        nn.init.zeros_(self.conv.weight)
        # Adam moves all weights alike, which would shift every cell far off its object at once.
        self.gain = self.conv.weight[0].numel() ** -0.5

    def describe(self, memory: Pyramid) -> Tensor:
        """(N, S, 4): the frame's term as the current frame, then as the other one."""
        halves = self.gain * torch.cat(self.conv.weight.chunk(2, dim=1))
        maps = (level.permute(0, 3, 1, 2) for level in memory.split(memory.cells))
        return torch.cat([F.conv2d(x, halves, padding=1).flatten(2).mT for x in maps], dim=1)

    def forward(self, current: Tensor, others: Tensor) -> Motion:
        """From the (N, h, w, c) and (N, F, h, w, c) descriptions of one level."""
        offsets = current[:, None, ..., :2].float() + others[..., 2:]
        offsets = offsets.flatten(2, 3).transpose(1, 2)
        return Motion(offsets, torch.zeros_like(offsets[..., :1]), offsets.new_zeros(()))


class OffsetsFromDifferences(nn.Module):
    """Ours: compares narrow maps, and also weighs each frame and reports what moved."""

    def __init__(self, width: Width, channels: int) -> None:
        super().__init__()
        self.appearance = nn.Linear(width.channels, channels)
        self.compare = nn.Conv2d(3 * channels, channels, 3, padding=1)
        self.offset_and_trust = zeroed(nn.Linear(channels, 2 + width.heads))
        self.evidence = nn.Linear(channels, width.channels, bias=False)

    def describe(self, memory: Pyramid) -> Tensor:
        return self.appearance(memory.cells)

    def forward(self, current: Tensor, others: Tensor) -> Motion:
        current = current[:, None].expand_as(others)
        # The other map enters as a difference and as its size, scaled up so that slow motion shows.
        change = others - current
        pairs = torch.cat([current, 4 * change, 16 * change.abs()], dim=4).flatten(0, 1)
        motion = F.relu_(self.compare(pairs.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        motion = motion.flatten(1, 2).unflatten(0, others.shape[:2])
        output = self.offset_and_trust(motion).float().transpose(1, 2)
        return Motion(output[..., :2], output[..., 2:], self.evidence(motion.mean(1)))


def build_motion_offsets(
    cfg: CfgNode, width: Width
) -> OffsetsFromMaps | OffsetsFromDifferences | None:
    lstt = cfg.MODEL.LSTT
    if lstt.MOTION_OFFSETS and lstt.MOTION_INPUT == "maps":
        return OffsetsFromMaps(width)
    channels = lstt.MOTION_CHANNELS * lstt.MOTION_OFFSETS
    return OffsetsFromDifferences(width, channels) if channels else None
