"""Region gather and normalisation in one kernel. A program takes one region."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 2048
_EPSILON = tl.constexpr(1e-12)  # as in F.normalize


def forward(features: Tensor, image: Tensor, corner: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The descriptors, and their norms before they were scaled."""
    described = features.new_empty(len(image), size**2 * features.shape[1], dtype=torch.float32)
    norms = described.new_empty(len(image))
    _launch(_describe, features, image, corner, size, described, norms)
    return described, norms


def backward(d_features: Tensor, image: Tensor, corner: Tensor, size: int, *rows: Tensor) -> None:
    """Add to `d_features`, from the `rows`: descriptors, norms and the upstream gradient."""
    _launch(_describe_backward, d_features, image, corner, size, *rows)


def _launch(
    kernel: Any, maps: Tensor, image: Tensor, corner: Tensor, size: int, *rows: Tensor
) -> None:
    if not len(image):
        return
    batch, channels, height, width = maps.shape
    with torch.cuda.device_of(maps):
        # The maps are read where they lie, in any layout: regions cover little of them.
        kernel[(len(image),)](
            maps,
            *(x.contiguous() for x in (image, corner, *rows)),
            *((batch, height, width), maps.stride(), channels, size, _BLOCK),
        )


@triton.jit
def _locate(
    entry: tl.tensor,
    image: tl.tensor,
    corner: tl.tensor,
    bounds: tl.tuple,
    strides: tl.tuple,
    CHANNELS: tl.constexpr,
    SIZE: tl.constexpr,
) -> tl.tuple:
    """Where entries of this program's descriptor lie in the maps, and whether they do."""
    region, cell = tl.program_id(0).to(tl.int64), entry // CHANNELS
    # Triton 3.9's interpreter gives a mask the wrong type if a scalar comparison goes into it.
    n = tl.load(image + region).to(tl.int64) + tl.zeros_like(cell)
    x = tl.load(corner + 2 * region).to(tl.int64) + cell % SIZE
    y = tl.load(corner + 2 * region + 1).to(tl.int64) + cell // SIZE
    channel = (entry % CHANNELS).to(tl.int64)
    on_map = (y >= 0) & (y < bounds[1]) & (x >= 0) & (x < bounds[2])
    on_map &= (cell < SIZE * SIZE) & (n >= 0) & (n < bounds[0])
    return n * strides[0] + channel * strides[1] + y * strides[2] + x * strides[3], on_map


@triton.jit
def _describe(
    features: tl.tensor,
    image: tl.tensor,
    corner: tl.tensor,
    described: tl.tensor,
    norms: tl.tensor,
    bounds: tl.tuple,
    strides: tl.tuple,
    CHANNELS: tl.constexpr,
    SIZE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    region = tl.program_id(0).to(tl.int64)
    described += region * (SIZE * SIZE * CHANNELS)
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, SIZE * SIZE * CHANNELS, BLOCK):
        entry = start + tl.arange(0, BLOCK)
        at, on_map = _locate(entry, image, corner, bounds, strides, CHANNELS, SIZE)
        x = tl.load(features + at, on_map, 0).to(tl.float32)
        squares += x * x
    norm = tl.sqrt(tl.sum(squares, 0))
    tl.store(norms + region, norm)
    for start in range(0, SIZE * SIZE * CHANNELS, BLOCK):
        entry = start + tl.arange(0, BLOCK)
        at, on_map = _locate(entry, image, corner, bounds, strides, CHANNELS, SIZE)
        x = tl.load(features + at, on_map, 0).to(tl.float32)
        tl.store(described + entry, x / tl.maximum(norm, _EPSILON), entry < SIZE * SIZE * CHANNELS)


@triton.jit
def _describe_backward(
    d_features: tl.tensor,
    image: tl.tensor,
    corner: tl.tensor,
    described: tl.tensor,
    norms: tl.tensor,
    upstream: tl.tensor,
    bounds: tl.tuple,
    strides: tl.tuple,
    CHANNELS: tl.constexpr,
    SIZE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    region = tl.program_id(0).to(tl.int64)
    described += region * (SIZE * SIZE * CHANNELS)
    upstream += region * (SIZE * SIZE * CHANNELS)
    products = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, SIZE * SIZE * CHANNELS, BLOCK):
        entry = start + tl.arange(0, BLOCK)
        is_entry = entry < SIZE * SIZE * CHANNELS
        products += tl.load(described + entry, is_entry, 0) * tl.load(upstream + entry, is_entry, 0)
    norm = tl.load(norms + region)
    # A unit vector cannot grow along itself. Below the floor, the divisor is a constant.
    along = tl.where(norm >= _EPSILON, tl.sum(products, 0), 0.0)
    for start in range(0, SIZE * SIZE * CHANNELS, BLOCK):
        entry = start + tl.arange(0, BLOCK)
        at, on_map = _locate(entry, image, corner, bounds, strides, CHANNELS, SIZE)
        across = tl.load(upstream + entry, on_map, 0) - along * tl.load(
            described + entry, on_map, 0
        )
        tl.atomic_add(d_features + at, across / tl.maximum(norm, _EPSILON), on_map, sem="relaxed")
