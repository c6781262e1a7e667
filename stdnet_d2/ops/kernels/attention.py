"""Deformable attention. A row is one head of one query; a program takes a block of rows."""

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..backend import upload

_BLOCK = 1024  # rows × channels a program


def forward(shapes: Sequence[int], *inputs: Tensor) -> Tensor:
    value, _, _, weights = inputs
    output = value.new_empty(*weights.shape[:3], value.shape[3], dtype=torch.float32)
    _launch(shapes, inputs, output, None, None, None)
    return output


def backward(shapes: Sequence[int], upstream: Tensor, *inputs: Tensor) -> list[Tensor]:
    value, _, offsets, weights = inputs
    gradients = [x.new_zeros(x.shape, dtype=torch.float32) for x in (value, offsets, weights)]
    _launch(shapes, inputs, upstream.contiguous(), *gradients)
    return gradients


def _launch(shapes: Sequence[int], inputs: Sequence[Tensor], result: Tensor, *grads: Any) -> None:
    if not result.numel():
        return
    value, _, _, weights = inputs
    _, cells, heads, depth = value.shape
    batch, queries, _, levels, points = weights.shape
    rows, block_depth = batch * queries * heads, triton.next_power_of_2(depth)
    block_rows = max(1, _BLOCK // block_depth)
    with torch.cuda.device_of(value):
        _attend[(triton.cdiv(rows, block_rows),)](
            upload(shapes, value.device, torch.int32),
            *(x.contiguous() for x in inputs),
            result,
            *grads,
            *(rows, queries, cells, heads, depth, levels, points, block_rows, block_depth),
        )


@triton.jit
def _axis(origin: tl.tensor, offset: tl.tensor, size: tl.tensor) -> tl.tuple:
    """The cell before a point, and how far past that cell's centre the point lies."""
    position = origin + offset.to(tl.float32) - 0.5
    # NaN fails both tests. -2 is so far out that both of its cells are off the map.
    position = tl.where((position > -1) & (position < size), position, -2.0)
    low = tl.floor(position)
    return low.to(tl.int32), position - low


@triton.jit(do_not_specialize=["rows", "queries", "cells"])
def _attend(
    shapes: tl.tensor,
    value: tl.tensor,
    origins: tl.tensor,
    offsets: tl.tensor,
    weights: tl.tensor,
    result: tl.tensor,
    d_value: tl.tensor,
    d_offsets: tl.tensor,
    d_weights: tl.tensor,
    rows: int,
    queries: int,
    cells: int,
    HEADS: tl.constexpr,
    DEPTH: tl.constexpr,
    LEVELS: tl.constexpr,
    POINTS: tl.constexpr,
    BLOCK_ROWS: tl.constexpr,
    BLOCK_DEPTH: tl.constexpr,
) -> None:
    """Both passes visit the same cells. Given `d_value`, `result` holds the upstream gradient."""
    row = tl.program_id(0).to(tl.int64) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)
    channel = tl.arange(0, BLOCK_DEPTH)[None, :]
    is_row = row < rows
    is_entry = is_row[:, None] & (channel < DEPTH)
    result += row[:, None] * DEPTH + channel
    query, head = row // HEADS, row % HEADS
    first_cell = query // queries * cells
    if d_value is None:
        total = tl.zeros((BLOCK_ROWS, BLOCK_DEPTH), tl.float32)
    else:
        upstream = tl.load(result, is_entry, 0).to(tl.float32)

    for level in range(LEVELS):
        height, width = tl.load(shapes + 2 * level), tl.load(shapes + 2 * level + 1)
        origin = origins + (query * LEVELS + level) * 2
        origin_x, origin_y = tl.load(origin, is_row, 0), tl.load(origin + 1, is_row, 0)
        for index in range(POINTS):
            point = (row * LEVELS + level) * POINTS + index
            left, along_x = _axis(origin_x, tl.load(offsets + 2 * point, is_row, 0), width)
            top, along_y = _axis(origin_y, tl.load(offsets + 2 * point + 1, is_row, 0), height)
            weight = tl.load(weights + point, is_row, 0).to(tl.float32)
            by_x = tl.zeros((BLOCK_ROWS,), tl.float32)
            by_y, by_weight = by_x, by_x
            for corner in tl.static_range(4):
                x, y = left + corner % 2, top + corner // 2
                share_x = along_x if corner % 2 else 1 - along_x
                share_y = along_y if corner // 2 else 1 - along_y
                share = (weight * share_x * share_y)[:, None]
                on_map = is_entry & ((x >= 0) & (x < width) & (y >= 0) & (y < height))[:, None]
                at = (((first_cell + y * width + x) * HEADS + head) * DEPTH)[:, None] + channel
                sample = tl.load(value + at, on_map, 0).to(tl.float32)
                if d_value is None:
                    total += share * sample
                else:
                    tl.atomic_add(d_value + at, share * upstream, on_map, sem="relaxed")
                    dot = tl.sum(sample * upstream, 1)
                    by_weight += dot * share_x * share_y
                    by_x += dot * share_y * (corner % 2 * 2 - 1)
                    by_y += dot * share_x * (corner // 2 * 2 - 1)
            if d_value is not None:
                tl.store(d_weights + point, by_weight, is_row)
                tl.store(d_offsets + 2 * point, by_x * weight, is_row)
                tl.store(d_offsets + 2 * point + 1, by_y * weight, is_row)
        first_cell += height * width

    if d_value is None:
        tl.store(result, total, is_entry)
