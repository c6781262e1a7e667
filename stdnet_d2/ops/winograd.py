"""3×3 convolution as Winograd's F(4×4, 3×3) (Lavin and Gray, 2016), for fp32 inference on a CPU.

A 4×4 tile of the output takes 36 products for each pair of channels, not 144. The transforms to
and from those 36 terms are sparse sums of rows of channels, which `embedding_bag` does in one pass.
"""

from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

# Bᵀ, 24·G and Aᵀ of the paper.
_INPUT = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_KERNEL = (6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24)
_OUTPUT = (1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1)
_BAND_TILES = 512  # about this many at a time, so that their terms stay in the cache


def winograd_weight(weight: Tensor) -> Tensor:
    """(out, in, 3, 3) -> (36, in, out)."""
    g = torch.tensor(_KERNEL, dtype=torch.double) / 24
    return (
        torch.einsum("ay,oiyx,bx->abio", g, weight.double(), g).flatten(0, 1).float().contiguous()
    )


def winograd_convolution(image: Tensor, weight: Tensor) -> Tensor:
    """(H, W, in) -> (H, W, out), with stride 1 and padding 1. `weight` is a `winograd_weight`."""
    height, width, channels = image.shape
    columns = -(-width // 4)
    bands = max(1, height // 4 * columns // _BAND_TILES)
    rows = -(-height // (4 * bands))
    padded = F.pad(image, (0, 0, 1, 4 * columns + 1 - width, 1, 4 * rows * bands + 1 - height))
    into_terms, out_of_terms = _transforms(rows, columns, width)
    results = []
    for top in range(0, height, 4 * rows):
        terms = into_terms.of(padded[top:].flatten(0, 1)).view(-1, 36, channels)
        results.append(out_of_terms.of(torch.bmm(terms.transpose(0, 1), weight).flatten(0, 1)))
    return torch.cat(results)[: height * width].view(height, width, -1)


class _RowSums(NamedTuple):
    rows: Tensor
    starts: Tensor
    factors: Tensor

    def of(self, table: Tensor) -> Tensor:
        return F.embedding_bag(
            self.rows, table, self.starts, mode="sum", per_sample_weights=self.factors
        )


@lru_cache(16)
def _transforms(rows: int, columns: int, width: int) -> tuple[_RowSums, _RowSums]:
    """For a band of rows × columns tiles."""
    into, out_of = (torch.tensor(m, dtype=torch.float32) for m in (_INPUT, _OUTPUT))
    cells = torch.arange((4 * rows + 2) * (4 * columns + 2)).view(4 * rows + 2, -1)
    patches = cells.unfold(0, 6, 4).unfold(1, 6, 4).reshape(-1, 1, 36)
    terms = torch.arange(36 * rows * columns).view(36, rows, columns).permute(1, 2, 0)
    terms = terms.repeat_interleave(4, 0).repeat_interleave(4, 1)[:, :width]
    factors = torch.kron(out_of, out_of).view(4, 4, 36).repeat(rows, columns, 1)[:, :width]
    return _sparse(patches, torch.kron(into, into)), _sparse(terms, factors)


def _sparse(rows: Tensor, factors: Tensor) -> _RowSums:
    """Sums over the last axis, without their zeros."""
    rows, factors = (x.flatten(0, 1) for x in torch.broadcast_tensors(rows, factors))
    used = factors != 0
    counts = used.sum(1)
    return _RowSums(rows[used].int(), (counts.cumsum(0) - counts).int(), factors[used])
