"""Rows that start `frame,id,x,y,w,h`, as in MOTChallenge, VisDrone and UAVDT."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...limits import MAX_FRAME
from ...structures import BoxTable
from .rows import Rows, parse_rows, read_rows

BOX_COLUMNS = ("frame", "id", "x", "y", "w", "h")
SCORE, CLASS = 6, 7  # column indices


def read_boxes(
    path: Path, more: Sequence[str], widths: range, lines: list[str] | None = None
) -> tuple[BoxTable, Rows]:
    """The frames, tracks and boxes, and the rows, whose `more` columns each format reads."""
    columns = (*BOX_COLUMNS, *more)
    rows = read_rows(path, columns) if lines is None else parse_rows(path, lines, columns)
    if _is_visdrone_still(rows.values):
        raise rows.error(
            0,
            "these 8 columns are VisDrone's still-image format (x,y,w,h,score,category,truncation,"
            "occlusion), which has no frame numbers. Video rows start with frame,id, as in "
            "VisDrone2019-VID",
        )
    rows.require_width(widths, columns)
    frame = rows.integers(0, "frame")
    rows.refuse(frame < 1, 0, "frame {}, but frames count from 1")
    rows.refuse(frame > MAX_FRAME, 0, f"frame {{}} is past the limit of {MAX_FRAME:,}")
    track = np.maximum(rows.integers(1, "id"), -1)
    return BoxTable.of(frame - 1, rows.values[:, 2:6].copy(), track=track), rows


def read_label_boxes(path: Path, more: Sequence[str], widths: range) -> tuple[BoxTable, Rows]:
    boxes, rows = read_boxes(path, more, widths)
    rows.refuse(boxes.xywh[:, 2] < 0, 4, "the width {} is negative")
    rows.refuse(boxes.xywh[:, 3] < 0, 5, "the height {} is negative")
    return boxes, rows


def class_column(rows: Rows) -> np.ndarray:
    """Column 8, or -1 throughout where the rows are shorter."""
    return rows.integers(CLASS, "class") if rows.width > CLASS else np.full(len(rows.values), -1)


def _is_visdrone_still(values: np.ndarray) -> bool:
    """As video rows, these would all be boxes of at most 1 by 11 px."""
    if values.shape[1] != 8 or not len(values):
        return False
    return bool(((values[:, 4:] >= (0, 0, -1, -1)) & (values[:, 4:] <= (1, 11, 2, 2))).all())
