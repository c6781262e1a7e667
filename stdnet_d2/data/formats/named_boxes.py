"""What COCO and CVAT share: boxes given one by one, classes by name, and listed frames."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ...limits import MAX_FRAME, oversize
from ...structures import BoxTable, Dataset
from ...video.frames import NumberedFrames
from ...video.video_file import VideoFile
from .rows import MAX_VALUE


class Box(NamedTuple):
    """One row of a BoxTable."""

    frame: int
    xywh: Sequence[float]
    class_id: int
    score: float = 1.0
    track: int = -1
    ignore: bool = False


class ListedFrames(VideoFile):
    """The frames of a video that were labelled. The rest are unknown, not empty."""

    def __init__(self, path: Path, listed: Sequence[int]) -> None:
        super().__init__(path)
        self.listed = listed

    @cached_property
    def indices(self) -> Sequence[int]:
        length = len(super().indices)
        return [index for index in self.listed if index < length]

    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        return super().read(self.listed if indices is None else indices)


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


def class_name(classes: Sequence[str], class_id: int) -> str:
    """Results read without their dataset may hold classes that have only a number."""
    return classes[class_id] if 0 <= class_id < len(classes) else f"class {class_id + 1}"


def class_ids_by_name(names: Sequence[str], dataset: Dataset | None) -> dict[str, int] | None:
    """The dataset's id of each name, or None if it knows none of them.

    Names that it lacks get the ids after its last, so they never count as one of its classes.
    """
    if dataset is None or not set(names) & set(dataset.classes):
        return None
    return {name: i for i, name in enumerate(dict.fromkeys([*dataset.classes, *names]))}
