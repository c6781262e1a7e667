"""The same tubelets as Viterbi's where boxes link by IoU, in time proportional to their number.

Most pairs do not overlap, so a path is a few runs of overlapping boxes, and the best run over each
span of frames can be chosen on its own. `best[a, t]` is a tournament tree whose leaves hold, for
each box of frame t, the best run from frame a to it. Using a box up changes only the leaves of its
neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...jit import inner, kernel
from .edges import Overlaps


class _Neighbours(NamedTuple):
    """Of each node, in one direction. Box j of frame t is node t · width + j."""

    starts: np.ndarray  # (nodes + 1,)
    boxes: np.ndarray
    gains: np.ndarray


class OverlapGraph:
    def __init__(self, scores: np.ndarray, overlaps: Sequence[Overlaps], weight: float) -> None:
        """`scores` is (T, M), padded."""
        frames, self._width = len(scores), 1 << (scores.shape[1] - 1).bit_length()
        self._worth = np.zeros((frames, self._width))
        self._worth[:, : scores.shape[1]] = scores
        self._worth[1:-1] *= 2  # a box within the window is on two edges
        before, after, iou = map(np.concatenate, zip(*overlaps, strict=True))
        first = np.repeat(np.arange(frames - 1) * self._width, [len(o.iou) for o in overlaps])
        self._earlier = self._grouped(first + self._width + after, before, weight * iou)
        self._later = self._grouped(first + before, after, iou)

    def _grouped(self, nodes: np.ndarray, boxes: np.ndarray, gains: np.ndarray) -> _Neighbours:
        order = nodes.argsort(kind="stable")
        starts = nodes[order].searchsorted(np.arange(self._worth.size + 1))
        return _Neighbours(starts, boxes[order], gains[order])

    def tubelets(self, alive: np.ndarray) -> np.ndarray:
        """(K, T): best paths through the (T, M) boxes that are `alive`, until a frame has none."""
        frames = len(alive)
        worth = np.full_like(self._worth, -np.inf)
        np.copyto(worth[:, : alive.shape[1]], self._worth[:, : alive.shape[1]], where=alive)
        paths = np.empty((alive.sum(axis=1).min(), frames), np.int64)
        best = np.full((frames, frames, 2 * self._width), -np.inf)
        stale = np.zeros((frames, self._width + 1), np.int64)
        is_stale, totals = np.zeros(worth.shape, bool), np.zeros((frames + 1, 2))
        _extract(worth, self._earlier, self._later, best, stale, is_stale, totals, paths)
        return paths


@kernel
def _extract(
    worth: np.ndarray,
    earlier: _Neighbours,
    later: _Neighbours,
    best: np.ndarray,
    stale: np.ndarray,
    is_stale: np.ndarray,
    totals: np.ndarray,
    paths: np.ndarray,
) -> None:
    """Each row of `stale` lists the boxes whose runs are out of date, and ends with their count."""
    frames, width = worth.shape
    for t in range(frames):
        for j in range(width):
            if worth[t, j] > -np.inf:
                _mark(stale, is_stale, t, j)
    for k in range(len(paths)):
        for t in range(frames):
            for place in range(stale[t, width]):
                j = stale[t, place]
                is_stale[t, j] = False
                if _update(worth, earlier, best, t, j):
                    for e in range(later.starts[t * width + j], later.starts[t * width + j + 1]):
                        if worth[t + 1, later.boxes[e]] > -np.inf:
                            _mark(stale, is_stale, t + 1, later.boxes[e])
            stale[t, width] = 0
        _trace(earlier, best, totals, paths, k)
        for t in range(frames):
            worth[t, paths[k, t]] = -np.inf
            _mark(stale, is_stale, t, paths[k, t])


@inner
def _mark(stale: np.ndarray, is_stale: np.ndarray, t: int, j: int) -> None:
    if not is_stale[t, j]:
        stale[t, stale[t, -1]], is_stale[t, j] = j, True
        stale[t, -1] += 1


@inner
def _best_before(
    earlier: _Neighbours, best: np.ndarray, a: int, t: int, j: int
) -> tuple[float, int]:
    """The best run from frame `a` that box `j` of frame `t` can extend, and its last box."""
    width, top, box = best.shape[2] // 2, -np.inf, 0
    for e in range(earlier.starts[t * width + j], earlier.starts[t * width + j + 1]):
        value = best[a, t - 1, width + earlier.boxes[e]] + earlier.gains[e]
        if value >= top:
            top, box = value, earlier.boxes[e]
    return top, box


@inner
def _update(worth: np.ndarray, earlier: _Neighbours, best: np.ndarray, t: int, j: int) -> bool:
    """Find the runs to one box anew. Returns whether any has changed."""
    changed = False
    for a in range(t + 1):
        value = worth[t, j] + (_best_before(earlier, best, a, t, j)[0] if a < t else 0.0)
        node = worth.shape[1] + j
        changed |= best[a, t, node] != value
        while node and best[a, t, node] != value:
            best[a, t, node] = value
            value, node = max(value, best[a, t, node ^ 1]), node // 2
    return changed


@inner
def _trace(
    earlier: _Neighbours, best: np.ndarray, totals: np.ndarray, paths: np.ndarray, k: int
) -> None:
    """Write the best path to row `k`. `totals` holds each best prefix, and its last start."""
    frames, width = len(best), best.shape[2] // 2
    for t in range(frames):
        totals[t + 1, 0] = -np.inf
        for a in range(t + 1):
            if totals[a, 0] + best[a, t, 1] > totals[t + 1, 0]:
                totals[t + 1, 0], totals[t + 1, 1] = totals[a, 0] + best[a, t, 1], a
    t = frames - 1
    while t >= 0:
        a, node = int(totals[t + 1, 1]), 1
        while node < width:
            node = 2 * node + (best[a, t, 2 * node + 1] >= best[a, t, 2 * node])
        paths[k, t] = node - width
        for u in range(t, a, -1):
            paths[k, u - 1] = _best_before(earlier, best, a, u, paths[k, u])[1]
        t = a - 1
