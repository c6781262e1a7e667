"""Rows that start `frame,id,x,y,w,h`, as in MOTChallenge, VisDrone and UAVDT."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...files import atomic_path
from ...limits import MAX_CLASS, MAX_FRAME
from ...structures import ANY_CLASS, SAVED_DECIMALS, AddBoxes, BoxTable
from .rows import Rows, format_rows, read_rows

BOX_COLUMNS = ("frame", "id", "x", "y", "w", "h")
SCORE, CLASS = 6, 7  # column indices


def read_boxes(path: Path, more: Sequence[str], widths: range) -> tuple[BoxTable, Rows]:
    """The frames, tracks and boxes, and the rows, whose `more` columns each format reads."""
    columns = (*BOX_COLUMNS, *more)
    rows = read_rows(path, columns)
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


def read_detections(path: Path, zero_is_region: bool) -> BoxTable:
    """Result rows. With `zero_is_region`, class 0 is VisDrone's ignored region, not a mistake."""
    boxes, rows = read_boxes(path, ("score", "class"), range(7, 100))
    number = class_column(rows)
    faulty = (number < -1) | ((number == 0) & (not zero_is_region))
    rows.refuse(faulty, CLASS, "class {}, but classes count from 1, and -1 stands for none")
    rows.refuse(number > MAX_CLASS, CLASS, f"class {{}} is past the limit of {MAX_CLASS:,}")
    return replace(
        boxes,
        class_id=np.maximum(number - 1, ANY_CLASS),
        score=rows.values[:, SCORE].copy(),
        ignore=number == 0,
    )


@contextmanager
def row_writer(
    path: Path, ending: str, kept: Callable[[BoxTable], BoxTable] = lambda boxes: boxes
) -> Iterator[AddBoxes]:
    """Rows of frame,id,x,y,w,h,score,class and `ending`, for what the format has `kept`."""
    # Nine digits tell any two float32 scores apart, so ranks survive the file.
    template = f"%d,%d,%.10g,%.10g,%.10g,%.10g,%.9g,%d,{ending}\n"

    def add(boxes: BoxTable) -> None:
        boxes = kept(boxes)
        number = np.where(boxes.class_id == ANY_CLASS, -1, boxes.class_id + 1) * ~boxes.ignore
        columns = (
            boxes.frame + 1,
            boxes.track,
            boxes.xywh.round(SAVED_DECIMALS),
            boxes.score,
            number,
        )
        file.writelines(format_rows(template, *columns))

    with atomic_path(path) as scratch, scratch.open("w") as file:
        yield add


def _is_visdrone_still(values: np.ndarray) -> bool:
    """As video rows, these would all be boxes of at most 1 by 11 px."""
    if values.shape[1] != 8 or not len(values):
        return False
    return bool(((values[:, 4:] >= (0, 0, -1, -1)) & (values[:, 4:] <= (1, 11, 2, 2))).all())
