"""From a frame's tracks to its linked detections."""

from typing import NamedTuple

import numpy as np

from ...jit import jit
from .filtering import SETTLED

MAX_BRIDGED = 3  # frames on end in which a missed track gives its predicted box
OWN_SHARE = 0.2  # of a detection's own score in its new one; the rest is its track's
STILL_WEIGHT = 0.9  # false alarms mostly stand still; mild, since some objects do too


class TrackedDetections(NamedTuple):
    """The frame's detections in their order, then the boxes that bridge gaps."""

    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,)
    ids: np.ndarray  # (n,) from 1


def report(
    tracks: np.ndarray, found: np.ndarray, size: tuple[int, int] | None, rescore: bool
) -> TrackedDetections:
    """`tracks` begins with those of the detections `found`, in their order."""
    bounds = (0.0, 0.0, *map(float, size)) if size else (-np.inf, -np.inf, np.inf, np.inf)
    return TrackedDetections(*_report(tracks, found, bounds, rescore))


@jit
def _report(
    tracks: np.ndarray, found: np.ndarray, bounds: tuple[float, ...], rescore: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    boxes, scores = np.empty((len(tracks), 4)), np.empty(len(tracks))
    classes, ids = np.empty(len(tracks), np.int64), np.empty(len(tracks), np.int64)
    count = 0
    for i, track in enumerate(tracks):
        left, top, right, bottom = bounds
        score = track.score
        if i < len(found):
            score += OWN_SHARE * (found[i].score - score)
            # A detector that lets its boxes leave the frame is not corrected.
            x1, y1, x2, y2 = _corners(found[i])
            left, top, right, bottom = min(left, x1), min(top, y1), max(right, x2), max(bottom, y2)
        elif not (
            track.missed <= MAX_BRIDGED
            and track.hits >= SETTLED
            and left < track.x < right
            and top < track.y < bottom
        ):
            continue
        if rescore:
            score *= STILL_WEIGHT + (1 - STILL_WEIGHT) * track.motion
        x1, y1, x2, y2 = _corners(track)
        for k, value in enumerate((x1, x2)):
            boxes[count, 2 * k] = min(max(value, left), right)
        for k, value in enumerate((y1, y2)):
            boxes[count, 2 * k + 1] = min(max(value, top), bottom)
        scores[count], classes[count], ids[count] = score, track.class_id, track.id
        count += 1
    return boxes[:count], scores[:count], classes[:count], ids[:count]


@jit
def _corners(box: np.record) -> tuple[float, float, float, float]:
    return box.x - box.w / 2, box.y - box.h / 2, box.x + box.w / 2, box.y + box.h / 2
