"""Multi-scale deformable attention (Zhu et al., 2021): the sum in LSTT's Eq. 1.

N: batch   S: cells of all levels   H: heads   D: channels a head
Q: queries   L: levels   P: points a level
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from . import deformable_attention_cpu as cpu

Shapes = Sequence[tuple[int, int]]


def deformable_attention(value: Tensor, shapes: Shapes, points: Tensor, weights: Tensor) -> Tensor:
    """Weighted sums of bilinear samples, computed in at least fp32.

    Args:
        value: (N, S, H, D), each level's cells row by row.
        shapes: each level's (height, width).
        points: (N, Q, H, L, P, 2) x and y; 0 and 1 are a level's outer edges. Outside is zero.
        weights: (N, Q, H, L, P).

    Returns:
        (N, Q, H·D).
    """
    batch, cells, heads, _ = value.shape
    expected = batch, points.shape[1], heads, len(shapes), points.shape[4]
    # The CPU kernels index without bounds checks.
    if cells != sum(h * w for h, w in shapes) or (points.shape, weights.shape) != (
        (*expected, 2),
        expected,
    ):
        raise ValueError(f"{value.shape}, {points.shape} and {weights.shape} do not fit {shapes}")
    dtype = torch.promote_types(value.dtype, torch.float32)
    value, points, weights = (x.to(dtype) for x in (value, points, weights))
    if value.is_cpu:
        return _Fused.apply(value, points, weights, np.array(shapes, np.int64))
    # Recomputed in the backward pass: the samples are P·L times the size of the result.
    return checkpoint(sample_by_grid, value, shapes, points, weights, use_reentrant=False)


def sample_by_grid(value: Tensor, shapes: Shapes, points: Tensor, weights: Tensor) -> Tensor:
    """The same with `grid_sample`, for every other device."""
    batch, _, heads, _ = value.shape
    maps = value.permute(0, 2, 3, 1).flatten(0, 1).split([h * w for h, w in shapes], dim=2)
    grids = (2 * points - 1).transpose(1, 2).flatten(0, 1)
    weights = weights.transpose(1, 2).flatten(0, 1)[:, None]
    total = value.new_zeros(())
    for level, shape in enumerate(shapes):
        samples = F.grid_sample(
            maps[level].unflatten(2, shape), grids[:, :, level], align_corners=False
        )
        total = total + (samples * weights[:, :, :, level]).sum(3)
    return total.unflatten(0, (batch, heads)).flatten(1, 2).mT


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, value: Tensor, points: Tensor, weights: Tensor, shapes: np.ndarray
    ) -> Tensor:
        ctx.save_for_backward(value, points, weights)
        ctx.shapes = shapes
        output = value.new_empty(*points.shape[:3], value.shape[3])
        cpu.use_threads(torch.get_num_threads())
        cpu.forward(shapes, *_arrays(value, points, weights, output))
        return output.flatten(2)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        gradients = [x.new_zeros(x.shape) for x in inputs]
        upstream = upstream.unflatten(2, inputs[0].shape[2:])
        cpu.use_threads(torch.get_num_threads())
        cpu.backward(ctx.shapes, *_arrays(*inputs, upstream, *gradients))
        return *gradients, None


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]
