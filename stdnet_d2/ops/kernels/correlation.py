"""All dot products of two sets of rows.

Descriptors are few and long, so tiles of the result alone would leave most of a GPU idle. The
rows are also cut into spans, whose partial sums are added afterwards, in a fixed order.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

_TILE, _SPAN = 32, 512


def forward(a: Tensor, b: Tensor) -> Tensor:
    """(P, D), (Q, D) -> (P, Q), for any strides."""
    length = a.shape[1]
    span = min(_SPAN, max(_TILE, triton.next_power_of_2(length)))
    parts = a.new_empty(triton.cdiv(length, span), len(a), len(b), dtype=torch.float32)
    if parts.numel():
        # One axis, because CUDA's other two end at 65,535.
        programs = len(parts) * triton.cdiv(len(a), _TILE) * triton.cdiv(len(b), _TILE)
        with torch.cuda.device_of(a):
            _correlate[(programs,)](
                a, b, parts, len(a), len(b), length, a.stride(), b.stride(), span, _TILE
            )
    return parts.sum(0)


@triton.jit(do_not_specialize=["a_rows", "b_rows"])
def _correlate(
    a: tl.tensor,
    b: tl.tensor,
    parts: tl.tensor,
    a_rows: int,
    b_rows: int,
    length: int,
    a_strides: tl.tuple,
    b_strides: tl.tuple,
    SPAN: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    program, steps = tl.program_id(0).to(tl.int64), tl.arange(0, TILE)
    a_tiles, b_tiles = tl.cdiv(a_rows, TILE), tl.cdiv(b_rows, TILE)
    part = program // b_tiles // a_tiles
    p = (program // b_tiles % a_tiles * TILE + steps)[:, None]
    q = (program % b_tiles * TILE + steps)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, SPAN, TILE):
        d = part * SPAN + start + steps
        across, down = d[None, :], d[:, None]
        x = tl.load(
            a + p * a_strides[0] + across * a_strides[1], (p < a_rows) & (across < length), 0
        )
        y = tl.load(b + q * b_strides[0] + down * b_strides[1], (q < b_rows) & (down < length), 0)
        # Not TF32: its three digits would reorder the links between near-equal regions.
        total = tl.dot(x.to(tl.float32), y.to(tl.float32), total, input_precision="ieee")
    tl.store(parts + (part * a_rows + p) * b_rows + q, total, (p < a_rows) & (q < b_rows))
