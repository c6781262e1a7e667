"""Smoother boxes and steadier scores, from a track's detections on both sides of each."""

import numpy as np

from ...jit import inner, kernel
from .paths import Paths
from .settings import Settings

# Seconds to either side.
PLACE_SPAN = 0.2
SIZE_SPAN = 0.17
SCORE_SPAN = 0.35
# In sides. A correction much larger than this is a real turn or growth, and is not made.
PLACE_LEEWAY = 0.07
GROWTH_LEEWAY = 0.3
# A score is part the box's own, part its whole track's, and for the rest its neighbours'.
OWN_PART = 0.2
WHOLE_PART = 0.4

_TIME, _X, _Y, _W, _H, _SCORE = range(6)


def smooth(boxes: np.ndarray, times: np.ndarray, paths: Paths, settings: Settings) -> None:
    """Change `boxes`, which are in the order of the paths."""
    spans = (settings.frames_in(span, least=1) for span in (PLACE_SPAN, SIZE_SPAN))
    sums = np.zeros((paths.lengths.max(initial=0) + 1, 6))
    _smooth(boxes, times, paths.starts, *spans, settings.frames_in(SCORE_SPAN, least=3), sums)


@kernel
def _smooth(
    boxes: np.ndarray,
    times: np.ndarray,
    starts: np.ndarray,
    place_span: int,
    size_span: int,
    score_span: int,
    sums: np.ndarray,
) -> None:
    """`sums` is scratch, for the running sums along one track."""
    for track in range(len(starts) - 1):
        first, length = starts[track], starts[track + 1] - starts[track]
        for i in range(length):
            box = boxes[first + i]
            values = times[first + i], box.x, box.y, box.w, box.h, box.score
            for k in range(6):
                sums[i + 1, k] = sums[i, k] + values[k]
        for i in range(length):
            box, time, both = boxes[first + i], times[first + i], min(i, length - 1 - i)
            if both:
                span, leeway = min(both, place_span), PLACE_LEEWAY * box.side
                box.x, box.y = _corrected(sums, i, span, time, _X, box.x, box.y, leeway)
                span, leeway = min(both, size_span), GROWTH_LEEWAY * box.side
                box.w, box.h = _corrected(sums, i, span, time, _W, box.w, box.h, leeway)
            low, high = max(i - score_span, 0), min(i + score_span + 1, length)
            near = (sums[high, _SCORE] - sums[low, _SCORE]) / (high - low)
            whole = sums[length, _SCORE] / length
            box.score = near + OWN_PART * (box.score - near) + WHOLE_PART * (whole - near)


@inner
def _corrected(
    sums: np.ndarray, i: int, span: int, time: float, k: int, u: float, v: float, leeway: float
) -> tuple[float, float]:
    """Values `u` and `v`, of columns `k` and `k + 1`, drawn to the line through their neighbours.

    The line joins the means of `span` on each side, so a steady change is left as it is.
    """
    low, high = i - span, i + span + 1
    earlier, later = sums[i, _TIME] - sums[low, _TIME], sums[high, _TIME] - sums[i + 1, _TIME]
    after = (span * time - earlier) / (later - earlier)
    du = (1 - after) * (sums[i, k] - sums[low, k]) + after * (sums[high, k] - sums[i + 1, k])
    k += 1
    dv = (1 - after) * (sums[i, k] - sums[low, k]) + after * (sums[high, k] - sums[i + 1, k])
    du, dv = (du - span * u) / (span + 0.5), (dv - span * v) / (span + 0.5)
    keep = 1 / (1 + (du * du + dv * dv) / leeway**2)
    return u + keep * du, v + keep * dv
