"""The score matrix S between two frames (Eq. 1 and 4, and lines 3-12 of Algorithm 1)."""

import numpy as np

from ...jit import jit
from ..detections import NO_REGION, FrameDetections
from .viterbi import DUMMY


def pairwise_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, 4), (m, 4) -> (n, m). Boxes without area overlap nothing."""
    dtype = np.result_type(a, b, np.float32)
    return _pairwise_iou(np.ascontiguousarray(a, dtype), np.ascontiguousarray(b.T, dtype))


@jit
def _pairwise_iou(a: np.ndarray, columns: np.ndarray) -> np.ndarray:
    iou = np.empty((len(a), columns.shape[1]), a.dtype)
    zero, tiny = a.dtype.type(0), a.dtype.type(1e-12)
    left, top, right, bottom = columns[0], columns[1], columns[2], columns[3]
    for i in range(len(a)):
        x1, y1, x2, y2 = a[i, 0], a[i, 1], a[i, 2], a[i, 3]
        for j in range(len(left)):
            width = min(x2, right[j]) - max(x1, left[j])
            height = min(y2, bottom[j]) - max(y1, top[j])
            shared = max(width, zero) * max(height, zero)
            both = (x2 - x1) * (y2 - y1) + (right[j] - left[j]) * (bottom[j] - top[j])
            iou[i, j] = shared / max(both - shared, tiny)
    return iou


def score_matrix(
    before: FrameDetections,
    after: FrameDetections,
    weight: float,
    correlation: np.ndarray | None = None,
    dummies: bool = False,
) -> np.ndarray:
    """(n + 1, m + 1) link scores, with the dummy nodes' row and column first.

    Args:
        weight: λ.
        correlation: ρ between all regions of the two frames. Without it, boxes link by IoU, as
            does a box that has no region.
        dummies: give each detection an edge to the other frame's best free region.
    """
    edges = np.full((len(before.scores) + 1, len(after.scores) + 1), -np.inf)
    affinity = pairwise_iou(before.boxes, after.boxes)
    if correlation is not None and correlation.size:
        rows, columns = before.region_of_each(), after.region_of_each()
        both_have_one = (rows != NO_REGION)[:, None] & (columns != NO_REGION)
        affinity = np.where(both_have_one, correlation[rows][:, columns], affinity)  # Eq. 5
        if dummies:
            edges[1:, DUMMY] = _dummy_scores(before.scores, rows, columns, correlation, weight)
            edges[DUMMY, 1:] = _dummy_scores(after.scores, columns, rows, correlation.T, weight)
    edges[1:, 1:] = before.scores[:, None] + after.scores + weight * affinity
    return edges


def _dummy_scores(
    scores: np.ndarray, own: np.ndarray, taken: np.ndarray, correlation: np.ndarray, weight: float
) -> np.ndarray:
    """`own` holds the regions of one frame's detections, and `taken` those of the other's."""
    free = np.ones(correlation.shape[1], bool)
    free[taken[taken != NO_REGION]] = False
    if not free.any():
        return np.full(len(own), -np.inf)
    best = correlation[:, free].max(axis=1)[own]
    return np.where(own == NO_REGION, -np.inf, 2 * scores + weight * best)
