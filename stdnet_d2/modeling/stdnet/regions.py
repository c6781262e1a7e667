"""Regions: the fixed-size windows that everything after the early convolutions works in."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..centre_maps import centre_cells

STRIDE = 4  # pixels a cell, from the stem to the last layer


@dataclass(frozen=True)
class Regions:
    image: Tensor  # (R,)
    centre: Tensor  # (R, 2) the (x, y) cell
    size: int  # S

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: slice) -> "Regions":
        return Regions(self.image[rows], self.centre[rows], self.size)

    @property
    def corner(self) -> Tensor:
        return self.centre - self.size // 2

    @property
    def reach(self) -> int:
        """A region answers for objects centred within this many cells of its centre: its core.

        Nearer the border it would see only part of an object.
        """
        return self.size // 2 - 2

    def numbers(self) -> Tensor:
        return torch.arange(self.image.shape[0], device=self.image.device)

    def core_and_rim(self, features: Tensor) -> Tensor:
        """Of (R, C, S, S) features, what an unpadded 3×3 convolution turns into the core."""
        kept = slice(self.size // 2 - self.reach - 1, self.size // 2 + self.reach + 2)
        return features[:, :, kept, kept]

    def core_cells(self) -> Tensor:
        """(R, cells, 2): the (x, y) of each core cell, row by row."""
        steps = torch.arange(-self.reach, self.reach + 1, device=self.centre.device)
        return self.centre[:, None] + torch.cartesian_prod(steps, steps).flip(1)

    def holds(self, boxes: Tensor) -> Tensor:
        """Which of the (R, G, 4) boxes are centred in their region's core."""
        return (centre_cells(boxes, STRIDE) - self.centre[:, None]).abs().amax(2) <= self.reach

    def owned_cells(self) -> Tensor:
        """(R, cells): where cores overlap, a cell belongs to the nearest region alone."""
        cells = self.core_cells()
        distance = (cells - self.centre[:, None]).square().sum(2)
        claim = distance * len(self) + torch.arange(len(self), device=cells.device)[:, None]
        # One number a cell; 2^20 exceeds any side of a feature map.
        keys = (self.image[:, None] << 40) + (cells[..., 1] << 20) + cells[..., 0]
        distinct, slot = keys.unique(return_inverse=True)
        best = distinct.scatter_reduce(
            0, slot.flatten(), claim.flatten(), "amin", include_self=False
        )
        return best[slot] == claim


class Proposals(NamedTuple):
    boxes: Tensor  # (K, 4)
    region: Tensor  # (K,)
