"""The CPU kernels of deformable attention. Numba compiles them once, with no compiler installed."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from numba import njit, prange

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


@njit(inline="always")
def _axis(position: float, size: int) -> tuple[Any, ...]:
    """The two cells around a position, their weights, and whether each is on the map."""
    low = math.floor(position)
    fraction = position - low
    has_low, has_high = low >= 0, low + 1 < size
    weights = (1 - fraction) * has_low, fraction * has_high
    return max(low, 0), min(low + 1, size - 1), weights[0], weights[1], has_low, has_high


@njit(parallel=True, fastmath=_FAST, cache=True)
def forward(
    shapes: np.ndarray,
    value: np.ndarray,
    points: np.ndarray,
    weights: np.ndarray,
    output: np.ndarray,
) -> None:
    batch, queries, heads, levels, count = weights.shape
    depth, real = value.shape[3], value.dtype.type
    for task in prange(batch * queries):
        n, q = task // queries, task % queries
        for h in range(heads):
            total = output[n, q, h]
            total[:] = 0
            start = 0
            for level in range(levels):
                height, width = shapes[level, 0], shapes[level, 1]
                for p in range(count):
                    x = points[n, q, h, level, p, 0] * width - 0.5
                    y = points[n, q, h, level, p, 1] * height - 0.5
                    if -1 < x < width and -1 < y < height:
                        x0, x1, left, right, _, _ = _axis(x, width)
                        y0, y1, up, down, _, _ = _axis(y, height)
                        up, down = (
                            up * weights[n, q, h, level, p],
                            down * weights[n, q, h, level, p],
                        )
                        top, bottom = start + y0 * width, start + y1 * width
                        a, b = value[n, top + x0, h], value[n, top + x1, h]
                        c, d = value[n, bottom + x0, h], value[n, bottom + x1, h]
                        wa, wb = real(up * left), real(up * right)
                        wc, wd = real(down * left), real(down * right)
                        for i in range(depth):
                            total[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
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
    depth, real = value.shape[3], value.dtype.type
    # One task a head, so that no two threads add to the same cell of d_value.
    for task in prange(batch * heads):
        n, h = task // heads, task % heads
        for q in range(queries):
            given = upstream[n, q, h]
            start = 0
            for level in range(levels):
                height, width = shapes[level, 0], shapes[level, 1]
                for p in range(count):
                    x = points[n, q, h, level, p, 0] * width - 0.5
                    y = points[n, q, h, level, p, 1] * height - 0.5
                    if not (-1 < x < width and -1 < y < height):
                        continue
                    x0, x1, left, right, has_left, has_right = _axis(x, width)
                    y0, y1, up, down, has_up, has_down = _axis(y, height)
                    weight = weights[n, q, h, level, p]
                    by_weight = by_x = by_y = 0.0
                    for row, wy, slope_y in ((y0, up, -1.0 * has_up), (y1, down, 1.0 * has_down)):
                        for column, wx, slope_x in (
                            (x0, left, -1.0 * has_left),
                            (x1, right, 1.0 * has_right),
                        ):
                            cell = start + row * width + column
                            source, target = value[n, cell, h], d_value[n, cell, h]
                            share, dot = real(weight * wy * wx), real(0)
                            for i in range(depth):
                                dot += source[i] * given[i]
                                target[i] += share * given[i]
                            by_weight += dot * wy * wx
                            by_x += dot * wy * slope_x
                            by_y += dot * slope_y * wx
                    d_weights[n, q, h, level, p] = by_weight
                    d_points[n, q, h, level, p, 0] = by_x * weight * width
                    d_points[n, q, h, level, p, 1] = by_y * weight * height
                start += height * width
