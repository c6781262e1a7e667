"""Regions: the fixed-size windows that everything after the early convolutions works in."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..centre_maps import centre_cells

STRIDE = 4  # pixels a cell, from the stem to the last layer


def cell_grid(x: Tensor, y: Tensor) -> Tensor:
    """(len(y)·len(x), 2): every (x, y), row by row."""
    return torch.stack(torch.meshgrid(y, x, indexing="ij")[::-1], dim=2).flatten(0, 1)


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
    def boxes(self) -> Tensor:
        return torch.cat([self.corner, self.corner + self.size], dim=1).float() * STRIDE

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
        return self.centre[:, None] + cell_grid(steps, steps)

    def holds(self, boxes: Tensor) -> Tensor:
        """Which of the (R, G, 4) boxes are centred in their region's core."""
        return (centre_cells(boxes, STRIDE) - self.centre[:, None]).abs().amax(2) <= self.reach

    def owned_cells(self, strong: Tensor | None = None) -> Tensor:
        """(R, cells): where cores overlap, a cell is the nearest (`strong`) region's alone."""
        cells = self.core_cells()
        distance = (cells - self.centre[:, None]).square().sum(2)
        if strong is not None:
            distance = distance + self.size**2 * ~strong[:, None]
        # One number a cell; 2^20 exceeds any side of a feature map.
        keys = ((self.image[:, None] * 2**20 + cells[..., 1]) * 2**20 + cells[..., 0]).flatten()
        order = distance.flatten().argsort(stable=True)
        keys, by_key = keys[order].sort(stable=True)
        first = keys.diff(prepend=keys[:1] - 1) > 0
        return first.scatter(0, order[by_key], first).view_as(distance)


class Proposals(NamedTuple):
    boxes: Tensor  # (K, 4)
    region: Tensor  # (K,)
    real: Tensor | None = None  # (K,) where padding keeps K fixed
