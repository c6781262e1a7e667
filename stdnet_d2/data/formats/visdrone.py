"""VisDrone2019-VID."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...structures import ANY_CLASS, BoxTable, Dataset, Video
from ..parsing.box_rows import CLASS, SCORE, class_column, read_label_boxes
from ..parsing.folders import annotated_videos, files, find

LAYOUT = "VisDrone2019-VID: sequences/<seq>/0000001.jpg, annotations/<seq>.txt"
CLASSES = (
    "pedestrian",
    "people",
    "bicycle",
    "car",
    "van",
    "truck",
    "tricycle",
    "awning-tricycle",
    "bus",
    "motor",
)
_IGNORED_REGION, _OTHERS = 0, 11


def matches(path: Path) -> bool:
    return bool(files(find(path, "annotations"), ".txt"))


def read_dataset(root: Path) -> Dataset:
    videos = tuple(
        Video(name, _read_labels(path), frames)
        for name, path, frames in annotated_videos(root, "sequences")
    )
    return Dataset(str(root), CLASSES, videos, "visdrone")


def without_unscored(detections: BoxTable) -> BoxTable:
    """The official scorer passes over detections of categories 0 and 11."""
    return detections[~detections.ignore & (detections.class_id != _OTHERS - 1)]


def _read_labels(path: Path) -> BoxTable:
    """Of the rows of ANY_CLASS, ignored regions have score 0 and "others" have score 1."""
    more = ("score", "class", "truncation", "occlusion")
    boxes, rows = read_label_boxes(path, more, range(10, 11))
    category = class_column(rows)
    rows.refuse((category < 0) | (category > _OTHERS), CLASS, "category {}; VisDrone has 0 to 11")
    classless = np.isin(category, (_IGNORED_REGION, _OTHERS))
    scored = np.where(classless, category == _OTHERS, rows.values[:, SCORE] != 0)
    return replace(
        boxes,
        class_id=np.where(classless, ANY_CLASS, category - 1),
        score=scored.astype(np.float64),
        ignore=classless | ~scored,
    )
