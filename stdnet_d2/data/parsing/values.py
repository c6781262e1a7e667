"""Boxes that are given one by one, as in JSON and XML, and the checks of their values."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...limits import MAX_FRAME, oversize
from ...structures import BoxTable
from .rows import MAX_VALUE


class Box(NamedTuple):
    """One row of a BoxTable."""

    frame: int
    xywh: Sequence[float]
    class_id: int
    score: float = 1.0
    track: int = -1
    ignore: bool = False


def table_of(boxes: Sequence[Box]) -> BoxTable:
    return BoxTable.of(*zip(*boxes, strict=True))


def number(value: Any, what: str) -> float:
    """A finite number, from a number or its text. The caller adds the place to a ValueError."""
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) <= MAX_VALUE:
        raise ValueError(f"{what} is {value!r:.40}: no usable number")
    return result


def integer(value: Any, what: str) -> int:
    if not (result := number(value, what)).is_integer():
        raise ValueError(f"{what} {result} is not a whole number")
    return int(result)


def frame_index(value: Any) -> int:
    if not 0 <= (index := integer(value, "frame")) < MAX_FRAME:
        raise ValueError(f"frame {index} is outside 0 to {MAX_FRAME - 1:,}")
    return index


def frame_size(width: Any, height: Any) -> tuple[int, int] | None:
    size = integer(width or 0, "width"), integer(height or 0, "height")
    if fault := oversize(*size):
        raise ValueError(fault)
    return size if min(size) > 0 else None
