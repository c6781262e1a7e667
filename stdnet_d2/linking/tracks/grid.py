"""Finding the points near a place, in time that does not grow with the number of points."""

from typing import NamedTuple

import numpy as np

from ...jit import jit


class Grid(NamedTuple):
    """Points sorted into about as many square cells, row by row."""

    points: np.ndarray  # (n,) records with an x and a y
    order: np.ndarray  # (n,) the points, cell after cell
    starts: np.ndarray  # (side² + 1,) where each cell begins in `order`
    left: float
    top: float
    cell: float  # px
    side: int  # cells


@jit
def build_grid(points: np.ndarray) -> Grid:
    side = int(np.sqrt(len(points))) + 1
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for point in points:
        left, right = min(left, point.x), max(right, point.x)
        top, bottom = min(top, point.y), max(bottom, point.y)
    cell = max(right - left, bottom - top, 1.0) / side
    cells = np.empty(len(points), np.int64)
    starts = np.zeros(side * side + 1, np.int64)
    for i in range(len(points)):
        row, column = _index(points[i].y - top, cell, side), _index(points[i].x - left, cell, side)
        cells[i] = row * side + column
        starts[cells[i]] += 1
    starts = np.cumsum(starts)  # the cells' ends, which filling them backwards turns into starts
    order = np.empty(len(points), np.int64)
    for i in range(len(points) - 1, -1, -1):
        starts[cells[i]] -= 1
        order[starts[cells[i]]] = i
    return Grid(points, order, starts, left, top, cell, side)


@jit(inline="always")
def find_near(grid: Grid, x: float, y: float, radius: float, found: np.ndarray) -> int:
    """Write the points within `radius` of (x, y) to the start of `found`, and count them."""
    points, order, starts, left, top, cell, side = grid
    first, last = _index(x - radius - left, cell, side), _index(x + radius - left, cell, side)
    upper, lower = _index(y - radius - top, cell, side), _index(y + radius - top, cell, side)
    count = 0
    for row in range(upper, lower + 1):
        for place in range(starts[row * side + first], starts[row * side + last + 1]):
            i = order[place]
            found[count] = i
            count += (points[i].x - x) ** 2 + (points[i].y - y) ** 2 <= radius**2
    return count


@jit
def _index(offset: float, cell: float, side: int) -> int:
    # In this form a NaN lands in a cell too; compiled code checks no bounds.
    return int(min(offset / cell, side - 1)) if offset / cell > 0 else 0
