"""The score matrix S between two frames (Eq. 1 and 4, and lines 3-12 of Algorithm 1)."""

from typing import NamedTuple

import numpy as np

from .viterbi import DUMMY


class FrameDetections(NamedTuple):
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,)
    regions: np.ndarray | None = None  # (n,) the region that each box came from


def pairwise_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, 4), (m, 4) -> (n, m). Boxes without area overlap nothing."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    area_a, area_b = ((x[:, 2] - x[:, 0]) * (x[:, 3] - x[:, 1]) for x in (a, b))
    return shared / np.maximum(area_a[:, None] + area_b - shared, 1e-12)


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
        correlation: ρ between all regions of the two frames. Without it, boxes link by IoU.
        dummies: give each detection an edge to the other frame's best free region.
    """
    edges = np.full((len(before.scores) + 1, len(after.scores) + 1), -np.inf)
    if correlation is None:
        affinity = pairwise_iou(before.boxes, after.boxes)
    else:
        affinity = correlation[before.regions][:, after.regions]  # RoI linking, Eq. 5
        if dummies:
            edges[1:, DUMMY] = _dummy_scores(before, after, correlation, weight)
            edges[DUMMY, 1:] = _dummy_scores(after, before, correlation.T, weight)
    edges[1:, 1:] = before.scores[:, None] + after.scores + weight * affinity
    return edges


def _dummy_scores(
    own: FrameDetections, other: FrameDetections, correlation: np.ndarray, weight: float
) -> np.ndarray | float:
    free = np.ones(correlation.shape[1], bool)
    free[other.regions] = False
    if not free.any():
        return -np.inf
    return 2 * own.scores + weight * correlation[own.regions][:, free].max(axis=1)
