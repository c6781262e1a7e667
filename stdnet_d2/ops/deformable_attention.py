"""Multi-scale deformable attention (Zhu et al., 2021): the sum in LSTT's Eq. 1.

N: batch   S: cells of all levels   H: heads   D: channels a head
Q: queries   L: levels   P: points a level
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.library import custom_op
from torch.utils.checkpoint import checkpoint

from . import backend

Shapes = Sequence[tuple[int, int]]


def deformable_attention(
    value: Tensor, shapes: Shapes, points: Tensor, weights: Tensor, origins: Tensor | None = None
) -> Tensor:
    """Weighted sums of bilinear samples, computed and returned in at least fp32.

    Args:
        value: (N, S, H, D), each level's cells row by row.
        shapes: each level's (height, width).
        points: (N, Q, H, L, P, 2) x and y; 0 and 1 are a level's outer edges. Outside is zero,
            and so is NaN.
        weights: (N, Q, H, L, P).
        origins: x and y in the same units, which broadcast to (N, Q, L, 2). With them, `points`
            are offsets from there, in cells. In Eq. 1 a level is a frame, and its origin is the
            query's place plus that frame's motion offset.

    Returns:
        (N, Q, H·D).
    """
    batch, cells, heads, _ = value.shape
    queries, count = points.shape[1], points.shape[4]
    expected = batch, queries, heads, len(shapes), count
    # The kernels index without bounds checks.
    if cells != sum([h * w for h, w in shapes]) or (points.shape, weights.shape) != (
        (*expected, 2),
        expected,
    ):
        raise ValueError(f"{value.shape}, {points.shape} and {weights.shape} do not fit {shapes}")
    dtype = _result_type(value)
    sizes = backend.upload([(w, h) for h, w in shapes], value.device, dtype)
    if origins is None:
        # Flat rows, because broadcasting over x and y alone is slow.
        offsets = (points.flatten(3) * sizes.repeat(1, count).flatten()).view(points.shape)
        origins = sizes.new_zeros(())
    else:
        offsets = points
    origins = (origins.to(dtype) * sizes).expand(batch, queries, len(shapes), 2)

    if backend.uses_triton(value) or backend.uses_numba(value):
        flat_shapes = [side for shape in shapes for side in shape]
        return _attend(flat_shapes, value, origins, offsets, weights).flatten(2)
    points = (origins[:, :, None, :, None] + offsets) / sizes[:, None]
    inputs = value.to(dtype), shapes, points.nan_to_num(-1).clamp(-1, 2), weights.to(dtype)
    # Recomputed in the backward pass: the samples are P·L times the size of the result.
    return checkpoint(sample_by_grid, *inputs, use_reentrant=False, preserve_rng_state=False)


def sample_by_grid(value: Tensor, shapes: Shapes, points: Tensor, weights: Tensor) -> Tensor:
    """The plain form, with `grid_sample`."""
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


def _result_type(value: Tensor) -> torch.dtype:
    return torch.promote_types(value.dtype, torch.float32)


def _kernels(value: Tensor) -> Any:
    if value.is_cpu and not backend.uses_triton(value):
        from . import deformable_attention_cpu

        return deformable_attention_cpu
    from .kernels import attention

    return attention


# Autocast passes this op by, on purpose: `value` is read in whatever dtype it has, and `origins`
# must stay fp32, since bf16 cannot tell neighbouring cells of a large map apart.
@custom_op("stdnet_d2::deformable_attention", mutates_args=())
def _attend(
    shapes: list[int], value: Tensor, origins: Tensor, offsets: Tensor, weights: Tensor
) -> Tensor:
    """(N, Q, H, D), from origins and offsets that are both in cells."""
    return _kernels(value).forward(shapes, value, origins, offsets, weights)


@_attend.register_fake
def _(
    shapes: list[int], value: Tensor, origins: Tensor, offsets: Tensor, weights: Tensor
) -> Tensor:
    return value.new_empty(*weights.shape[:3], value.shape[3], dtype=_result_type(value))


@custom_op("stdnet_d2::deformable_attention_backward", mutates_args=())
def _attend_backward(shapes: list[int], upstream: Tensor, inputs: list[Tensor]) -> list[Tensor]:
    """The gradients of value, offsets and weights."""
    return _kernels(inputs[0]).backward(shapes, upstream, *inputs)


@_attend_backward.register_fake
def _(shapes: list[int], upstream: Tensor, inputs: list[Tensor]) -> list[Tensor]:
    value, _, offsets, weights = inputs
    return [x.new_empty(x.shape, dtype=_result_type(value)) for x in (value, offsets, weights)]


def _save(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.shapes = inputs[0]
    ctx.save_for_backward(*inputs[1:])


def _gradients(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    d_value, d_offsets, d_weights = _attend_backward(ctx.shapes, upstream, [*ctx.saved_tensors])
    d_origins = d_offsets.sum(2).sum(3) if ctx.needs_input_grad[2] else None
    return None, d_value, d_origins, d_offsets, d_weights


_attend.register_autograd(_gradients, setup_context=_save)
