"""Which detection continues which track."""

import numpy as np

from ...jit import jit
from .grid import Grid, find_near

# The gate is a distance, not an overlap: a tiny box may move more than its size in a frame.
GATE = 8.0  # px around the prediction, and
GATE_PER_SIDE = 0.3  # this share of the box's side
UNKNOWN_SPEED = 32.0  # px: the least gate of a track seen once
MAX_GROWTH = 1.5  # of a side, from the track's to the detection's, either way, and
SIDE_JITTER = 2.0  # px more, which matter to a 4 px box
UNMATCHED = -1


def match(
    tracks: np.ndarray, found: np.ndarray, grid: Grid, correlation: np.ndarray, per_class: bool
) -> np.ndarray:
    """Each detection's track, or UNMATCHED. The cheapest pairs in a gate are taken first."""
    pairs, costs = _gated_pairs(tracks, found, grid, correlation, per_class)
    return _take_in_order(pairs, np.argsort(costs, kind="stable"), len(tracks), len(found))


@jit
def gate(track: np.record) -> float:
    radius = GATE + GATE_PER_SIDE * np.sqrt(track.w * track.h)
    if track.hits == 1:
        radius = max(radius, UNKNOWN_SPEED)
    return radius * (1 + min(track.missed, 2) / 2)


@jit
def alike_in_size(a: np.record, b: np.record) -> bool:
    return (
        max(a.w, b.w) <= MAX_GROWTH * min(a.w, b.w) + SIDE_JITTER
        and max(a.h, b.h) <= MAX_GROWTH * min(a.h, b.h) + SIDE_JITTER
    )


@jit
def link_cost(track: np.record, box: np.record, correlation: np.ndarray) -> float:
    radius = gate(track)
    distance = np.sqrt((box.x - track.x) ** 2 + (box.y - track.y) ** 2) / radius
    reshaping = abs(box.w - track.w) / (box.w + track.w + 1)
    reshaping += abs(box.h - track.h) / (box.h + track.h + 1)
    # A sure track with a narrow gate chooses first, and prefers a sure detection.
    doubt = np.log(radius / ((track.score + 0.01) * (box.score + 0.01)))
    likeness = 0.0
    if 0 <= track.region < correlation.shape[0] and 0 <= box.region < correlation.shape[1]:
        likeness = correlation[track.region, box.region]
    return 4 * distance + 4 * reshaping + doubt - 2 * likeness


@jit
def _gated_pairs(
    tracks: np.ndarray, found: np.ndarray, grid: Grid, correlation: np.ndarray, per_class: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The (K,) pairs, each as track · detections + detection, and their (K,) costs."""
    pairs, costs = [], []
    near = np.empty(len(found), np.int64)
    for i, track in enumerate(tracks):
        for k in range(find_near(grid, track.x, track.y, gate(track), near)):
            box = found[near[k]]
            if alike_in_size(track, box) and not (per_class and track.class_id != box.class_id):
                pairs.append(i * len(found) + near[k])
                costs.append(link_cost(track, box, correlation))
    return np.array(pairs), np.array(costs)


@jit
def _take_in_order(pairs: np.ndarray, order: np.ndarray, tracks: int, boxes: int) -> np.ndarray:
    track_of, taken = np.full(boxes, UNMATCHED), np.zeros(tracks, np.bool_)
    for k in order:
        i, j = divmod(pairs[k], boxes)
        if not taken[i] and track_of[j] == UNMATCHED:
            taken[i], track_of[j] = True, i
    return track_of
