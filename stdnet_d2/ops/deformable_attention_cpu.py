"""The CPU kernels of deformable attention. Numba compiles them once, with no compiler installed."""

from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba import njit, prange
from numpy import uint64

# Reordered sums vectorise. NaN keeps its meaning, because the bounds test relies on it.
_FAST = {"reassoc", "contract"}


def use_threads(count: int) -> None:
    _start_threads()
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]


@cache
def _start_threads() -> None:
    # OpenMP shares torch's pool; a second pool would fight torch's spinning threads for cores.
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]
    torch_threads = torch.get_num_threads()
    numba.get_num_threads()  # starts the pool, which resets OpenMP's thread count
    torch.set_num_threads(torch_threads)


@njit(fastmath=_FAST, forceinline=True)
def _axis(point: Any, size: int, real: Any) -> tuple[Any, ...]:
    """The two cells around a point, their weights, and those weights' slopes. Off the map, 0."""
    shifted = point * real(size) + real(0.5)  # by one cell, so that truncating rounds down
    inside = (shifted > real(0)) & (shifted < real(size + 1))
    shifted = shifted if inside else real(0)
    high = int(shifted)
    fraction = shifted - real(high)
    has_low, has_high = real(high > 0), real(inside & (high < size))
    low_weight, high_weight = (real(1) - fraction) * has_low, fraction * has_high
    return max(high - 1, 0), min(high, size - 1), low_weight, high_weight, -has_low, has_high


# Both kernels index flat arrays with unsigned offsets, which spares each access a sign check.
@njit(parallel=True, fastmath=_FAST, cache=True)
def forward(
    shapes: np.ndarray,
    value: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    output: np.ndarray,
) -> None:
    batch, queries, heads, levels, count = weights.shape
    _, cells, _, depth = value.shape
    source, total, real = value.reshape(-1), output.reshape(-1), value.dtype.type
    for task in prange(batch * queries):
        n, q = task // queries, task % queries
        for h in range(heads):
            at, start = uint64(((n * queries + q) * heads + h) * depth), n * cells
            for i in range(uint64(depth)):
                total[at + i] = 0
            for level in range(levels):
                height, width = shapes[level, 0], shapes[level, 1]
                for p in range(count):
                    x0, x1, left, right, _, _ = _axis(points[n, q, h, level, p, 0], width, real)
                    y0, y1, up, down, _, _ = _axis(points[n, q, h, level, p, 1], height, real)
                    up, down = up * weights[n, q, h, level, p], down * weights[n, q, h, level, p]
                    top, bottom = start + y0 * width, start + y1 * width
                    a = uint64(((top + x0) * heads + h) * depth)
                    b = uint64(((top + x1) * heads + h) * depth)
                    c = uint64(((bottom + x0) * heads + h) * depth)
                    d = uint64(((bottom + x1) * heads + h) * depth)
                    wa, wb, wc, wd = up * left, up * right, down * left, down * right
                    for i in range(uint64(depth)):
                        upper = wa * source[a + i] + wb * source[b + i]
                        total[at + i] += upper + wc * source[c + i] + wd * source[d + i]
                start += height * width


@njit(parallel=True, fastmath=_FAST, cache=True)
def backward(
    shapes: np.ndarray,
    value: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    upstream: np.ndarray,
    d_value: np.ndarray,
    d_points: np.ndarray,
    d_weights: np.ndarray,
) -> None:
    batch, queries, heads, levels, count = weights.shape
    _, cells, _, depth = value.shape
    source, target, given = value.reshape(-1), d_value.reshape(-1), upstream.reshape(-1)
    real = value.dtype.type
    # One task a head, so that no two threads add to the same cell of d_value.
    for task in prange(batch * heads):
        n, h = task // heads, task % heads
        for q in range(queries):
            at, start = uint64(((n * queries + q) * heads + h) * depth), n * cells
            for level in range(levels):
                height, width = shapes[level, 0], shapes[level, 1]
                for p in range(count):
                    xs = _axis(points[n, q, h, level, p, 0], width, real)
                    ys = _axis(points[n, q, h, level, p, 1], height, real)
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
                    d_points[n, q, h, level, p, 0] = by_x * weight * width
                    d_points[n, q, h, level, p, 1] = by_y * weight * height
                start += height * width
