"""The CPU kernels of deformable attention. Numba compiles them once, with no compiler installed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numba import prange
from numpy import int32, int64, uint64
from torch import Tensor

from ..jit import jit
from .numba_rows import sum_rows
from .numba_threads import usable_threads

# Reordered sums vectorise. NaN keeps its meaning, because the bounds test relies on it.
_FAST = {"reassoc", "contract"}


def forward(shapes: Sequence[int], *inputs: Tensor) -> Tensor:
    value, _, _, weights = inputs = _widened(*inputs)
    output = value.new_empty(*weights.shape[:3], value.shape[3])
    _run(_forward, _forward_in_parallel, shapes, *inputs, output)
    return output


def backward(shapes: Sequence[int], upstream: Tensor, *inputs: Tensor) -> list[Tensor]:
    value, _, offsets, weights, _ = inputs = _widened(*inputs, upstream)
    gradients = [x.new_zeros(x.shape) for x in (value, offsets, weights)]
    _run(_backward, _backward_in_parallel, shapes, *inputs, *gradients)
    return gradients


def _widened(*tensors: Tensor) -> tuple[Tensor, ...]:
    dtype = torch.promote_types(tensors[0].dtype, torch.float32)
    return tuple(x.detach().to(dtype).contiguous() for x in tensors)


def _run(serial: Any, parallel: Any, shapes: Sequence[int], *tensors: Tensor) -> None:
    arrays = np.array(shapes, np.int64).reshape(-1, 2), *(x.numpy() for x in tensors)
    if (threads := usable_threads()) > 1:
        parallel(threads, *arrays)
    else:
        serial(0, 1, *arrays)


@jit(fastmath=_FAST, forceinline=True)
def _axis(position: Any, size: Any, real: Any) -> tuple[Any, ...]:
    """The two cells around a point, their weights, and those weights' slopes. Off the map, 0."""
    shifted = position + real(0.5)  # by one cell, so that truncating rounds down
    inside = (shifted > real(0)) & (shifted < real(size) + real(1))
    shifted = shifted if inside else real(0)
    high = int32(shifted)
    fraction = shifted - real(high)
    has_low, has_high = real(high > 0), real(inside & (high < size))
    low_weight, high_weight = (real(1) - fraction) * has_low, fraction * has_high
    low, high = max(int32(high - 1), int32(0)), min(high, int32(size - 1))
    return low, high, low_weight, high_weight, -has_low, has_high


@jit(fastmath=_FAST)
def _find_taps(layout: Any, points: Any, weights: Any, cells: Any, shares: Any) -> None:
    """The four cells around each of a query's points, and their shares. This loop vectorises."""
    real = weights.dtype.type
    for k in range(len(weights)):
        height, width, start = layout[0, k], layout[1, k], layout[2, k]
        x0, x1, left, right, _, _ = _axis(points[2 * k], width, real)
        y0, y1, up, down, _, _ = _axis(points[2 * k + 1], height, real)
        top, bottom = start + y0 * width, start + y1 * width
        up, down = up * weights[k], down * weights[k]
        cells[4 * k], shares[4 * k] = top + x0, up * left
        cells[4 * k + 1], shares[4 * k + 1] = top + x1, up * right
        cells[4 * k + 2], shares[4 * k + 2] = bottom + x0, down * left
        cells[4 * k + 3], shares[4 * k + 3] = bottom + x1, down * right


@jit
def _layout(shapes: np.ndarray, heads: int, count: int) -> np.ndarray:
    """For each of a query's points: its level's height, width, first cell and number."""
    layout = np.empty((4, heads * len(shapes) * count), int32)
    for k in range(layout.shape[1]):
        level = k // count % len(shapes)
        layout[0, k], layout[1, k] = shapes[level, 0], shapes[level, 1]
        layout[2, k], layout[3, k] = 0, level
        for below in range(level):
            layout[2, k] += shapes[below, 0] * shapes[below, 1]
    return layout


@jit(fastmath=_FAST)
def _attend(
    layout: Any, value: Any, origins: Any, offsets: Any, weights: Any, output: Any, block: Any
) -> None:
    """A block of one image's queries. `offsets` and `weights` have one flat row a query."""
    _, heads, depth = value.shape
    count, row = weights.shape[1], heads * depth
    points, taps = np.empty(2 * count, value.dtype), 4 * count // heads
    cells, shares = np.empty(4 * count, int32), np.empty(4 * count, value.dtype)
    for q in range(*block):
        for k in range(count):
            level = uint64(layout[3, k])
            points[2 * k] = origins[q, level, 0] + offsets[q, 2 * k]
            points[2 * k + 1] = origins[q, level, 1] + offsets[q, 2 * k + 1]
        _find_taps(layout, points, weights[q], cells, shares)
        for h in range(heads):
            at, end, span = h * depth, (h + 1) * depth, (h * taps, (h + 1) * taps)
            while at + 32 <= end:
                at += sum_rows(32, output, q, value, at, row, cells, shares, span)
            while at + 8 <= end:
                at += sum_rows(8, output, q, value, at, row, cells, shares, span)
            while at < end:
                at += sum_rows(1, output, q, value, at, row, cells, shares, span)


@jit(parallel=True)
def _forward_in_parallel(parts: int, *arrays: np.ndarray) -> None:
    shapes, value, origins, offsets, weights, output = arrays
    for part in prange(parts):
        _forward(int64(part), parts, shapes, value, origins, offsets, weights, output)


@jit(fastmath=_FAST)
def _forward(part: int, parts: int, *arrays: np.ndarray) -> None:
    """One of so many `parts` of each image's queries."""
    shapes, value, origins, offsets, weights, output = arrays
    batch, queries, heads, _, count = weights.shape
    layout = _layout(shapes, heads, count)
    flat_offsets = offsets.reshape(batch, queries, 2 * layout.shape[1])
    flat_weights = weights.reshape(batch, queries, layout.shape[1])
    block = part * queries // parts, (part + 1) * queries // parts
    for n in range(batch):
        _attend(layout, value[n], origins[n], flat_offsets[n], flat_weights[n], output[n], block)


@jit(parallel=True)
def _backward_in_parallel(parts: int, *arrays: np.ndarray) -> None:
    shapes, value, origins, offsets, weights, upstream, d_value, d_offsets, d_weights = arrays
    for part in prange(parts):
        given = shapes, value, origins, offsets, weights, upstream
        _backward(int64(part), parts, *given, d_value, d_offsets, d_weights)


@jit(fastmath=_FAST)
def _backward(part: int, parts: int, *arrays: np.ndarray) -> None:
    """One of so many `parts` of the heads, so that no two threads add to one cell of d_value."""
    shapes, value, origins, offsets, weights, upstream, d_value, d_offsets, d_weights = arrays
    batch, queries, heads, levels, count = weights.shape
    _, cells, _, depth = value.shape
    # Flat arrays with unsigned offsets spare each access a sign check.
    source, target, given = value.reshape(-1), d_value.reshape(-1), upstream.reshape(-1)
    real = value.dtype.type
    for task in range(part * batch * heads // parts, (part + 1) * batch * heads // parts):
        n, h = task // heads, task % heads
        for q in range(queries):
            at, start = uint64(((n * queries + q) * heads + h) * depth), n * cells
            for level in range(levels):
                height, width = int32(shapes[level, 0]), int32(shapes[level, 1])
                origin_x, origin_y = origins[n, q, level, 0], origins[n, q, level, 1]
                for p in range(count):
                    xs = _axis(origin_x + offsets[n, q, h, level, p, 0], width, real)
                    ys = _axis(origin_y + offsets[n, q, h, level, p, 1], height, real)
                    weight = weights[n, q, h, level, p]
                    by_weight = by_x = by_y = real(0)
                    for y, wy, slope_y in ((ys[0], ys[2], ys[4]), (ys[1], ys[3], ys[5])):
                        for x, wx, slope_x in ((xs[0], xs[2], xs[4]), (xs[1], xs[3], xs[5])):
                            cell = uint64(((start + y * width + x) * heads + h) * depth)
                            share, dot = weight * wy * wx, real(0)
                            for i in range(uint64(depth)):
                                dot += source[cell + i] * given[at + i]
                                target[cell + i] += share * given[at + i]
                            by_weight += dot * wy * wx
                            by_x += dot * wy * slope_x
                            by_y += dot * slope_y * wx
                    d_weights[n, q, h, level, p] = by_weight
                    d_offsets[n, q, h, level, p, 0] = by_x * weight
                    d_offsets[n, q, h, level, p, 1] = by_y * weight
                start += height * width
