"""Feature maps of several scales, as one sequence of cells."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...ops import upload


@dataclass(frozen=True)
class Pyramid:
    cells: Tensor  # (N, S, C)
    shapes: tuple[tuple[int, int], ...]  # each level's height and width
    extent: Tensor  # (4,) the padded image's width, height, width, height: boxes × this are pixels

    def with_cells(self, cells: Tensor) -> "Pyramid":
        return replace(self, cells=cells)

    def split(self, per_cell: Tensor) -> list[Tensor]:
        """(N, S, ...) -> (N, height, width, ...) for each level."""
        levels = per_cell.split([height * width for height, width in self.shapes], dim=1)
        return [level.unflatten(1, shape) for level, shape in zip(levels, self.shapes, strict=True)]

    def cell_boxes(self) -> Tensor:
        """(S, 4): each cell as a box."""
        levels = []
        for (y, x), size in zip(self._axes(), self.cell_sizes(), strict=True):
            centres = torch.cartesian_prod(y, x).flip(1)
            levels.append(torch.cat([centres, size.expand_as(centres)], dim=1))
        return torch.cat(levels)

    def cell_sizes(self) -> Tensor:
        """(L, 2): the width and height of a cell on each level."""
        return 1 / upload(self.shapes, self.cells.device).flip(1)

    def cell_encodings(self) -> Tensor:
        """(S, C): the `sine_encoding` of each cell's centre, worked out once a row and column."""
        levels = []
        for axes in self._axes():
            y, x = (sine_encoding(axis[:, None], self.cells.shape[2]) for axis in axes)
            levels.append(torch.cat(torch.broadcast_tensors(y[:, None], x), dim=2).flatten(0, 1))
        return torch.cat(levels)

    def _axes(self) -> list[list[Tensor]]:
        """The centres of each level's rows and of its columns."""
        device = self.cells.device
        return [[torch.arange(0.5, n, device=device) / n for n in shape] for shape in self.shapes]


def sine_encoding(points: Tensor, channels: int) -> Tensor:
    """DETR's encoding of (..., 2) positions in 0..1: y's channels, then x's."""
    steps = torch.arange(channels // 4, device=points.device)
    angles = points.flip(-1)[..., None] * (2 * math.pi / 10000 ** (4 * steps / channels))
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-3)
