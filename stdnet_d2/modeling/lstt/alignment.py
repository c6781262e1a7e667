"""The spatio-temporal alignment encoder (section 3.3, Eq. 1)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...ops import deformable_attention
from .layers import Width, mlp, star_of_points, zeroed
from .pyramid import Pyramid

DISTANCE_BINS = 8  # 0, 1, 2, 3-4, 5-8, ... frames away


def distance_bins(distances: Tensor) -> Tensor:
    powers = 2 ** torch.arange(DISTANCE_BINS - 1, device=distances.device)
    return torch.bucketize(distances, powers // 2)


class AlignmentInput(NamedTuple):
    """What a frame offers to its neighbours. It is computed once, however many use it."""

    values: Tensor  # (N, S, C): W'x
    appearance: Tensor | None  # (N, S, c): the narrow map that motion is estimated from


class MotionOffsets(nn.Module):
    """ρ: convolutions over the concatenated maps of two frames."""

    def __init__(self, width: Width, channels: int) -> None:
        super().__init__()
        self.appearance = nn.Linear(width.channels, channels)
        self.compare = nn.Conv2d(3 * channels, channels, 3, padding=1)
        self.offset_and_trust = zeroed(nn.Linear(channels, 2 + width.heads))
        self.evidence = nn.Linear(channels, width.channels, bias=False)

    def forward(self, current: Tensor, others: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """From (N, h, w, c) and (N, F, h, w, c) maps: offsets in cells (N, hw, F, 2), each head's
        logit for each frame (N, hw, F, H), and what the motion says of the cell (N, hw, C)."""
        current = current[:, None].expand_as(others)
        # The other map enters as a difference and as its size, scaled up so that slow motion shows.
        change = others - current
        pairs = torch.cat([current, 4 * change, 16 * change.abs()], dim=4).flatten(0, 1)
        motion = F.relu_(self.compare(pairs.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        motion = motion.flatten(1, 2).unflatten(0, others.shape[:2])
        output = self.offset_and_trust(motion).float().transpose(1, 2)
        return output[..., :2], output[..., 2:], self.evidence(motion.mean(1))


class AlignmentEncoder(nn.Module):
    """Each cell attends to the same level of every short-term frame. It starts as the identity."""

    def __init__(self, width: Width, motion_channels: int) -> None:
        super().__init__()
        channels, self.heads, self.points = width.channels, width.heads, width.points
        self.motion = MotionOffsets(width, motion_channels) if motion_channels else None
        self.value = nn.Linear(channels, channels)
        # For each head and point: Δp's x and y, and A's logit.
        self.sampling = zeroed(nn.Linear(channels, self.heads * self.points * 3))
        start = F.pad(star_of_points(self.heads, self.points + 1)[:, :-1], (0, 0, 1, -1)) / 2
        self.sampling.bias.data.copy_(F.pad(start, (0, 1)).flatten())
        self.sampling_by_distance = nn.Parameter(
            torch.zeros(DISTANCE_BINS, self.heads, self.points, 3)
        )
        self.norm = nn.LayerNorm(channels)
        self.fuse = mlp(2 * channels, channels, channels)
        zeroed(self.fuse[-1])  # type: ignore[arg-type]

    def prepare(self, memory: Pyramid) -> AlignmentInput:
        appearance = None if self.motion is None else self.motion.appearance(memory.cells)
        return AlignmentInput(self.value(memory.cells), appearance)

    def forward(
        self, memory: Pyramid, own: AlignmentInput, others: Sequence[AlignmentInput], bins: Tensor
    ) -> Pyramid:
        """`bins` (N, F) says how far away each of the other frames is."""

        def by_level(per_frame: list) -> list[Tensor]:
            levels = zip(*map(memory.split, per_frame), strict=True)
            return [torch.stack(frames, dim=1) for frames in levels]

        sampling = memory.split(self.sampling(memory.cells).float())
        centres = memory.split(memory.cell_boxes()[None, :, :2])
        values = by_level([other.values for other in others])
        if self.motion is not None:
            appearance = by_level([x.appearance for x in (own, *others)])
        by_distance = _offsets_and_logits(self.sampling_by_distance[bins].transpose(1, 2)[:, None])

        aligned = []
        for level, (shape, cell) in enumerate(zip(memory.shapes, memory.cell_sizes(), strict=True)):
            plan = sampling[level].flatten(1, 2).unflatten(2, (self.heads, 1, -1, 3))
            offsets, logits = map(torch.add, _offsets_and_logits(plan), by_distance)
            origin, evidence = centres[level].flatten(1, 2)[:, :, None], memory.cells.new_zeros(())
            if self.motion is not None:
                shift, trust, evidence = self.motion(
                    appearance[level][:, 0], appearance[level][:, 1:]
                )
                origin, logits = origin + shift * cell, logits + trust.mT[..., None]
            attended = deformable_attention(
                values[level].flatten(1, 3).unflatten(2, (self.heads, -1)),
                [shape] * len(others),
                offsets,
                logits.flatten(3).softmax(3).view_as(logits),
                origin,
            )
            aligned.append(attended + evidence)
        both = torch.cat([memory.cells, self.norm(torch.cat(aligned, dim=1))], dim=2)
        return memory.with_cells(memory.cells + self.fuse(both))


def _offsets_and_logits(plan: Tensor) -> tuple[Tensor, Tensor]:
    """(N, hw, H, F, P, 3) -> (..., 2) and (...), each contiguous, which makes their sums quick."""
    return plan[..., :2].contiguous(), plan[..., 2].contiguous()
