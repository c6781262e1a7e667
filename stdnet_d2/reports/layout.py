"""Finding room on a picture, so that labels and insets cover neither objects nor each other."""

from collections.abc import Iterable, Sequence

import numpy as np

Area = Sequence[int]  # left, top, right, bottom
_CELL = 3  # px


class Layout:
    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._taken = np.zeros((height // _CELL + 1, width // _CELL + 1), bool)

    def take(self, area: Area) -> None:
        self._cells(area)[...] = True

    def take_first_free(self, areas: Iterable[Area]) -> Area | None:
        for area in areas:
            inside = min(area) >= 0 and area[2] <= self.width and area[3] <= self.height
            if inside and not self._cells(area).any():
                self.take(area)
                return area
        return None

    def _cells(self, area: Area) -> np.ndarray:
        left, top, right, bottom = (max(edge, 0) for edge in area)
        return self._taken[top // _CELL : -(-bottom // _CELL), left // _CELL : -(-right // _CELL)]


def around(box: Area, width: int, height: int) -> list[Area]:
    """Places for a label beside `box`, the best first."""
    left, top, right, bottom = box
    gap, middle = _CELL + 1, (top + bottom - height) // 2
    corners = [(x, y) for y in (top - gap - height, bottom + gap) for x in (left, right - width)]
    corners += [(right + gap, middle), (left - gap - width, middle)]
    return [(x, y, x + width, y + height) for x, y in corners]
