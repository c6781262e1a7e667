"""YOLO's rows: a class, then a box or the corners of a shape, in fractions of the frame."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .rows import Rows, parse_rows
from .text import read_text

_COLUMNS = ("class", "cx", "cy", "w", "h")
_OVERHANG = 2  # a box may reach past the frame, but no fraction is as large as this


class Shapes(NamedTuple):
    """The rows of a file that have one length."""

    rows: Rows
    end: int  # the column after the shape: 5 for a box, more for a polygon or a rotated box

    @property
    def rest(self) -> np.ndarray:
        return self.rows.values[:, self.end :]

    def pixels(self, size: tuple[int, int], decimals: int) -> np.ndarray:
        """(N, 4) upright boxes."""
        values = self.rows.values[:, 1 : self.end]
        in_pixels = (np.abs(values) > _OVERHANG).any(1)
        self.rows.refuse(in_pixels, 0, "the box is not in fractions of the frame (0 to 1)")
        points = values.reshape(len(values), -1, 2) * size
        if self.end == len(_COLUMNS):
            corner, sides = points[:, 0] - points[:, 1] / 2, points[:, 1]
        else:
            corner, sides = points.min(1), np.ptp(points, axis=1)
        return np.hstack([corner, sides]).round(decimals) + 0.0  # never -0.0


def read_shapes(
    path: Path, more: Sequence[str], keypoints: bool = False, lines: list[str] | None = None
) -> list[Shapes]:
    """`more` names the columns that may follow a shape. With `keypoints`, each row is a box."""
    lines, columns = lines or read_text(path).split("\n"), (*_COLUMNS, *more)
    lengths = [len(line.split()) if line.lstrip()[:1].isdigit() else 0 for line in lines]
    groups = [lines]
    if max(lengths) > len(columns):  # polygons differ in length, and may stand among boxes
        by_length: dict[int, list[str]] = defaultdict(lambda: [""] * len(lines))
        for index, (line, length) in enumerate(zip(lines, lengths, strict=True)):
            by_length[length][index] = line
        groups = list(by_length.values())
    found = []
    for rows in (parse_rows(path, group, columns) for group in groups):
        if len(rows.values):
            rows.require_width(range(len(_COLUMNS), 10**6), columns)
            found.append(Shapes(rows, len(_COLUMNS) if keypoints else _shape_end(rows, len(more))))
    return found


def _shape_end(rows: Rows, most_extra: int) -> int:
    if rows.width <= len(_COLUMNS) + most_extra:
        return len(_COLUMNS)
    if rows.width % 2 == 0:  # corners come in pairs, so one column follows them
        return rows.width - 1
    last = rows.values[:, -1]
    ends_in_score_and_id = most_extra == 2 and not (last % 1).any() and (last >= 1).all()
    return rows.width - 2 * bool(ends_in_score_and_id)
