"""Results as rows of `frame,id,x,y,w,h,score,class`: MOT's, VisDrone's and UAVDT's."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...files import GrowingFile
from ...limits import MAX_CLASS
from ...structures import ANY_CLASS, SAVED_DECIMALS, AddBoxes, BoxTable
from ..parsing.box_rows import CLASS, SCORE, class_column, read_boxes
from .torn import whole_lines

CLASSLESS_FORMATS = ("motchallenge", "uavdt")
# Datumaro and CVAT take MOT's ninth column for visibility, and -1 for a hidden object.
_LAST_COLUMNS = {"mot": "1,-1", "motchallenge": "-1,-1", "visdrone": "-1,-1", "uavdt": "-1"}


def read(path: Path, zero_is_region: bool) -> BoxTable:
    """With `zero_is_region`, class 0 is VisDrone's ignored region, not a mistake."""
    lines = whole_lines(path, path, ",", 9)
    boxes, rows = read_boxes(path, ("score", "class"), range(7, 100), lines)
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
def writer(path: Path, format: str) -> Iterator[AddBoxes]:
    # Nine digits tell any two float32 scores apart, so ranks survive the file.
    template = f"%d,%d,%.10g,%.10g,%.10g,%.10g,%.9g,%d,{_LAST_COLUMNS[format]}\n"

    def add(boxes: BoxTable, size: tuple[int, int] | None = None) -> None:
        boxes = _kept(boxes, format)
        number = np.where(boxes.class_id == ANY_CLASS, -1, boxes.class_id + 1) * ~boxes.ignore
        xywh = boxes.xywh.round(SAVED_DECIMALS)
        for text in format_rows(template, boxes.frame + 1, boxes.track, xywh, boxes.score, number):
            file.append(text)

    with closing(GrowingFile(path)) as file:
        yield add


def format_rows(template: str, *columns: np.ndarray) -> Iterator[str]:
    """Print each row through a %-template, many rows to a string."""
    values = np.column_stack(columns)
    for start in range(0, len(values), 10_000):
        block = values[start : start + 10_000]
        yield (template * len(block)) % tuple(block.ravel().tolist())


def _kept(boxes: BoxTable, format: str) -> BoxTable:
    """What the format's benchmark wants: TrackEval takes tracks alone, the other two no ids."""
    if format == "motchallenge":
        boxes = boxes[boxes.track >= 0]
        return BoxTable.of(boxes.frame, boxes.xywh, ANY_CLASS, boxes.score, boxes.track)
    if format == "uavdt":
        return BoxTable.of(boxes.frame, boxes.xywh, score=boxes.score)
    if format == "visdrone":
        return replace(boxes, track=np.full(len(boxes), -1))
    return boxes
