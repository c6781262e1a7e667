"""The spatio-temporal alignment encoder (section 3.3, Eq. 1)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from torch import Tensor, nn

from ...ops import deformable_attention
from .layers import Width, mlp, star_of_points, zeroed
from .motion_offsets import build_motion_offsets
from .pyramid import Pyramid

_DISTANCE_BINS = 8  # 0, 1, 2, 3-4, 5-8, ... frames away


def time_bins(distances: Tensor, signed: bool) -> Tensor:
    """Rows of a `time_embedding`. With `signed`, past frames have rows of their own."""
    powers = 2 ** torch.arange(_DISTANCE_BINS - 1, device=distances.device)
    bins = torch.bucketize(distances.abs(), powers // 2)
    return bins + _DISTANCE_BINS * (distances < 0) if signed else bins


def time_embedding(signed: bool, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(_DISTANCE_BINS * (1 + signed), *shape))


class AlignmentInput(NamedTuple):
    """What a frame offers to its neighbours. It is computed once, however many use it."""

    values: Tensor  # (N, S, C): W'x
    appearance: Tensor | None  # (N, S, c): the narrow map that motion is estimated from


class AlignmentEncoder(nn.Module):
    """Each cell attends to the same level of every short-term frame. It starts as the identity."""

    def __init__(self, cfg: CfgNode, width: Width) -> None:
        super().__init__()
        self.signed_time = cfg.MODEL.LSTT.SIGNED_TIME
        channels, self.heads, self.points = width.channels, width.heads, width.points
        self.motion = build_motion_offsets(cfg, width)
        self.value = nn.Linear(channels, channels)
        # For each head and point: Δp's x and y, and A's logit.
        self.sampling = zeroed(nn.Linear(channels, self.heads * self.points * 3))
        start = F.pad(star_of_points(self.heads, self.points + 1)[:, :-1], (0, 0, 1, -1)) / 2
        self.sampling.bias.data.copy_(F.pad(start, (0, 1)).flatten())
        self.sampling_by_distance = time_embedding(self.signed_time, self.heads, self.points, 3)
        self.norm = nn.LayerNorm(channels)
        self.fuse = mlp(2 * channels, channels, channels)
        zeroed(self.fuse[-1])  # type: ignore[arg-type]

    def prepare(self, memory: Pyramid) -> AlignmentInput:
        appearance = None if self.motion is None else self.motion.describe(memory)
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
