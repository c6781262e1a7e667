"""A frame's detections as records, sorted into columns so that neighbours are quick to find."""

import numpy as np

from ...jit import inner
from .state import NONE

PAD = 10.0  # px added to a box's side: even a point has some jitter, and some room to move
LEAST_AREA = 320 * 256  # px², taken for a frame of unknown size with its boxes in one corner
LEVELS = 64  # in which scores are counted
RIVAL = 0.8  # a box with this share of another's score could be taken for it
COLUMNS = 128
COLUMN_WIDTH = 32  # px


@inner
def column_of(x: float) -> int:
    return int(min(x / COLUMN_WIDTH, COLUMNS - 1.0)) if x > 0 else 0  # NaN lands in one too


@inner
def _level_of(score: float) -> int:
    return int(min(np.sqrt(score) * LEVELS, LEVELS - 1.0)) if score > 0 else 0


@inner
def sort_boxes(
    corners: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
    area: float,
    found: np.ndarray,
    starts: np.ndarray,
    rivals: np.ndarray,
) -> float:
    """Fill `found`, and `starts` (COLUMNS + 1,) with where each column begins in it.

    `starts` and the scratch `rivals` (LEVELS,) come as zeros. Returns the frame's area, which is
    guessed if it is given as 0.
    """
    right = bottom = 0.0
    for j in range(len(found)):
        starts[column_of((corners[j, 0] + corners[j, 2]) / 2)] += 1
        rivals[_level_of(scores[j])] += 1
        if corners[j, 2] + corners[j, 3] < 1e6:  # not a broken box
            right, bottom = max(right, corners[j, 2]), max(bottom, corners[j, 3])
    area = area if area else max(right * bottom, float(LEAST_AREA))
    for k in range(COLUMNS):
        starts[k + 1] += starts[k]  # the ends, which filling the columns turns into starts
    for k in range(1, LEVELS):
        rivals[LEVELS - 1 - k] += rivals[LEVELS - k]
    for j in range(len(found)):
        x = (corners[j, 0] + corners[j, 2]) / 2
        starts[column_of(x)] -= 1
        box = found[starts[column_of(x)]]
        box.x, box.y = x, (corners[j, 1] + corners[j, 3]) / 2
        box.w, box.h = corners[j, 2] - corners[j, 0], corners[j, 3] - corners[j, 1]
        box.side, box.room = (
            np.sqrt(box.w * box.h) + PAD,
            area / rivals[_level_of(RIVAL * scores[j])],
        )
        box.score, box.class_id, box.source = scores[j], classes[j], j
        box.previous = NONE
    return area
