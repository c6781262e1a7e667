"""From a window's detections and its paths to each frame's result."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...jit import inner, kernel
from ...structures import BoxTable
from ..detections import FrameDetections
from .state import NONE


class Revised(NamedTuple):
    """Boxes on tracks."""

    boxes: np.ndarray  # BOX, with the class of the track
    frames: np.ndarray  # in the window
    ids: np.ndarray


def tables_of(
    indices: list[int],
    found: list[FrameDetections],
    size: tuple[int, int] | None,
    weigh_untracked: Callable[[np.ndarray], np.ndarray],
    detected: Revised,
    filled: Revised,
) -> list[BoxTable]:
    """Each frame's detections in their order, then the boxes that fill its gaps."""
    counts = np.array([len(frame.scores) for frame in found])
    fills = np.bincount(filled.frames, minlength=len(found))
    starts = np.append(0, np.cumsum(counts + fills))
    # Rows without a detection repeat the first one, until they are filled.
    source = np.insert(np.arange(counts.sum()), np.repeat(counts.cumsum(), fills), 0)
    corners, scores, classes = (
        np.concatenate([frame[k] for frame in found]).take(source, axis=0) for k in range(3)
    )
    scores = weigh_untracked(scores)
    ids = np.full(len(scores), NONE)
    fill_rows = filled.frames.argsort(kind="stable").argsort() + counts.cumsum()[filled.frames]
    corners[fill_rows] = 0
    width, height = map(float, size or (np.inf, np.inf))
    detected_rows = starts[detected.frames] + detected.boxes["source"]
    for revised, rows in ((detected, detected_rows), (filled, fill_rows)):
        _write(revised.boxes, rows, width, height, corners, scores, classes)
        ids[rows] = revised.ids

    for axis in (0, 1):
        corners[:, axis + 2] -= corners[:, axis]
    frames, ignore = np.repeat(indices, counts + fills), np.zeros(len(ids), bool)
    return [
        BoxTable(frames[a:b], corners[a:b], classes[a:b], scores[a:b], ids[a:b], ignore[a:b])
        for a, b in pairwise(starts.tolist())
    ]


@inner
def set_corners(
    corners: np.ndarray, j: int, x: float, y: float, w: float, h: float, width: float, height: float
) -> None:
    """Cut at the frame's edge, except as far as the detector let row `j` leave the frame."""
    left, top = min(0.0, corners[j, 0]), min(0.0, corners[j, 1])
    right, bottom = max(width, corners[j, 2]), max(height, corners[j, 3])
    x, y = min(max(x, left), right), min(max(y, top), bottom)
    for k, sign in ((0, -0.5), (2, 0.5)):
        corners[j, k] = min(max(x + sign * w, left), right)
        corners[j, k + 1] = min(max(y + sign * h, top), bottom)


@kernel
def _write(
    boxes: np.ndarray,
    rows: np.ndarray,
    width: float,
    height: float,
    corners: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
) -> None:
    for i in range(len(boxes)):
        box = boxes[i]
        set_corners(corners, rows[i], box.x, box.y, box.w, box.h, width, height)
        scores[rows[i]], classes[rows[i]] = box.score, box.class_id
