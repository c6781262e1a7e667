"""The records that every format is read into: a dataset of videos, each with a table of boxes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from .video.frames import FrameSource

ANY_CLASS = -1
ANY_OBJECT = "object"  # the class name that says nothing of what an object is
XS_AREA = 256  # px²: the upper bound of the "extra small" size bin
SAVED_DECIMALS = 3  # of a pixel, in result files


@dataclass(frozen=True, eq=False)
class BoxTable:
    """The labels or the detections of one video, one array a column."""

    frame: np.ndarray  # (N,) int64, from 0
    xywh: np.ndarray  # (N, 4) float64: left, top, width, height in pixels
    class_id: np.ndarray  # (N,) int64, an index into Dataset.classes, or ANY_CLASS
    score: np.ndarray  # (N,) float64; 1 for labels
    track: np.ndarray  # (N,) int64; -1 where there is none
    ignore: np.ndarray  # (N,) bool: a region that is neither object nor background

    @classmethod
    def of(
        cls,
        frame: ArrayLike = (),
        xywh: ArrayLike = (),
        class_id: ArrayLike = 0,
        score: ArrayLike = 1.0,
        track: ArrayLike = -1,
        ignore: ArrayLike = False,
    ) -> BoxTable:
        """Build a table; a scalar stands for a whole column. With no arguments it is empty."""
        boxes = np.asarray(xywh, np.float64).reshape(-1, 4)

        def column(values: ArrayLike, dtype: type) -> np.ndarray:
            return np.array(np.broadcast_to(values, len(boxes)), dtype)

        return cls(
            column(frame, np.int64),
            boxes,
            column(class_id, np.int64),
            column(score, np.float64),
            column(track, np.int64),
            column(ignore, bool),
        )

    @classmethod
    def concat(cls, tables: Sequence[BoxTable]) -> BoxTable:
        tables = tables or [cls.of()]
        return cls(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Any) -> BoxTable:
        return BoxTable(*(getattr(self, f.name)[rows] for f in fields(self)))

    @property
    def xyxy(self) -> np.ndarray:
        return np.hstack([self.xywh[:, :2], self.xywh[:, :2] + self.xywh[:, 2:]])

    @property
    def area(self) -> np.ndarray:
        return self.xywh[:, 2] * self.xywh[:, 3]

    def best_first(self) -> BoxTable:
        """Frame by frame and by falling score; ties keep their order."""
        return self[np.lexsort((-self.score, self.frame))]

    def rows_by_frame(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each frame that has boxes, in order, with the indices of its rows."""
        order = np.argsort(self.frame, kind="stable")
        frames, starts = np.unique(self.frame[order], return_index=True)
        return zip(frames.tolist(), np.split(order, starts[1:]), strict=False)


class AddBoxes(Protocol):
    """Appends whole frames, in order, to a result. `size` is theirs, if not the video's."""

    def __call__(self, boxes: BoxTable, size: tuple[int, int] | None = None) -> None: ...


@dataclass(frozen=True, eq=False)
class Video:
    """One clip. A still image is a clip of one frame."""

    name: str
    labels: BoxTable
    frames: FrameSource | None = None  # None where only the labels are on disk
    stated_size: tuple[int, int] | None = None  # (width, height), where the label file gives it
    image_ids: Mapping[int, int | str] | None = None  # COCO's id of each listed frame
    # The rising numbers of the frames that someone has labelled; None means all that exist.
    # Nobody knows what the others hold, so they give motion and links but no loss and no score.
    labelled: Sequence[int] | None = None
    stated_length: int | None = None  # in frames, where the label files give it

    @property
    def size(self) -> tuple[int, int] | None:
        """(width, height), decoding a frame only if the labels do not state it."""
        return self.stated_size or (self.frames.size if self.frames else None)


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    classes: tuple[str, ...]
    videos: tuple[Video, ...]
    layout: str  # the format it was read from, which decides its ignore rule
    category_ids: tuple[int, ...] | None = None  # COCO's id of each class

    def with_one_class(self) -> Dataset:
        def merged(labels: BoxTable) -> BoxTable:
            return replace(labels, class_id=np.minimum(labels.class_id, 0))

        videos = tuple(replace(video, labels=merged(video.labels)) for video in self.videos)
        return replace(self, classes=(ANY_OBJECT,), videos=videos, category_ids=None)


class Results(dict[str, BoxTable]):
    """The detections of each video, by its name, and what is known of how they were made."""

    def __init__(self, tables: Mapping[str, BoxTable], classes: Sequence[str] = ()) -> None:
        super().__init__(tables)
        self.classes = tuple(classes)  # what class_id indexes; empty where there are only numbers
        self.detector_classes = self.classes  # those among them that the detector knows
        self.sizes: dict[str, tuple[int, int]] = {}  # (width, height) by video, where recorded
        self.fps: dict[str, float] = {}
        self.thresholds: dict[str, float] = {}  # the score from which the detector is believed
