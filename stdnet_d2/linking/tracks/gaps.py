"""Boxes for the frames in which a track was missed."""

from typing import NamedTuple

import numpy as np

from .paths import Paths

HEADING = 3  # detections over which the velocity at a gap's edge is measured
FILL_SCORE = 0.9  # of the neighbours' score, at best
FILL_SPREAD = 0.3  # sides; a place as unsure as this halves the score
FILL_DECAY = 0.02  # each step into the gap
LEAST_SURE = 0.3


class Filled(NamedTuple):
    boxes: np.ndarray
    frames: np.ndarray
    before: np.ndarray  # the place in the paths of the detection before each


def fill_gaps(boxes: np.ndarray, frames: np.ndarray, paths: Paths, clock: np.ndarray) -> Filled:
    """On the straight line across each gap. `clock` holds each frame's time.

    The more an object turned in its gap, the less a box there scores, until it is left out.
    """
    missing = np.diff(frames) - 1
    gaps = ((missing > 0) & (np.diff(paths.track) == 0)).nonzero()[0]
    gaps = gaps[paths.lengths[paths.track[gaps]] > 2]
    first, last = paths.starts[paths.track[gaps]], paths.starts[paths.track[gaps] + 1] - 1

    def velocity(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        span = np.maximum(clock[frames[end]] - clock[frames[start]], 1)
        return np.stack([boxes[axis][end] - boxes[axis][start] for axis in "xy"]) / span

    across = velocity(gaps, gaps + 1)
    into = velocity(np.maximum(gaps - HEADING, first), gaps)
    out = velocity(gaps + 1, np.minimum(gaps + 1 + HEADING, last))
    turn = ((into - across) ** 2 + (out - across) ** 2).sum(axis=0)

    gap = np.repeat(np.arange(len(gaps)), missing[gaps])
    before = gaps[gap]
    at = frames[before] + 1 + np.arange(len(gap)) - gap.searchsorted(gap)
    since, until = clock[at] - clock[frames[before]], clock[frames[before + 1]] - clock[at]
    filled, after = boxes.take(before), boxes.take(before + 1)
    for name in ("x", "y", "w", "h", "score"):
        filled[name] += since / (since + until) * (after[name] - filled[name])
    depth = since * until / (since + until)
    sure = 1 / (1 + turn[gap] * (depth / (FILL_SPREAD * filled["side"])) ** 2)
    filled["score"] *= FILL_SCORE * sure / (1 + FILL_DECAY * depth)
    kept = (sure >= LEAST_SURE).nonzero()[0]
    return Filled(filled.take(kept), at[kept], before[kept])
