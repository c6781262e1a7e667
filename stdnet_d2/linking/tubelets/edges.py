"""The score matrix S between two frames (Eq. 1 and 4, and lines 3-12 of Algorithm 1)."""

from typing import NamedTuple

import numpy as np

from ...boxes import iou
from ..detections import NO_REGION, FrameDetections
from .viterbi import DUMMY


class Overlaps(NamedTuple):
    """The pairs of boxes with an IoU above 0. They stand for S where there is no correlation."""

    before: np.ndarray
    after: np.ndarray
    iou: np.ndarray


def find_overlaps(before: FrameDetections, after: FrameDetections) -> Overlaps:
    a, b = before.xywh, after.xywh
    order = b[:, 0].argsort()
    lefts, widest = b[order, 0], np.nanmax(b[:, 2], initial=0)
    first = lefts.searchsorted(a[:, 0] - widest)
    counts = (lefts.searchsorted(a[:, 0] + a[:, 2]) - first).clip(0)
    rows = np.repeat(np.arange(len(a)), counts)
    columns = order[np.arange(len(rows)) + np.repeat(first - counts.cumsum() + counts, counts)]
    level = (
        abs(a[:, 1][rows] - b[:, 1][columns]) < np.maximum(a[:, 3][rows], b[:, 3][columns])
    ).nonzero()[0]
    rows, columns = rows[level], columns[level]
    overlap = iou(a.take(rows, axis=0), b.take(columns, axis=0))
    return Overlaps(rows[overlap > 0], columns[overlap > 0], overlap[overlap > 0])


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
    affinity = iou(before.xywh[:, None], after.xywh)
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
