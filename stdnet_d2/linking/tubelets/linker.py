"""Rescoring a frame's detections along their tubelets (Eq. 3 and 6, Algorithm 1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..detections import FrameDetections
from .edges import Overlaps, find_overlaps, score_matrix
from .overlap_paths import OverlapGraph
from .viterbi import extract_tubelets

_CROWD = 128  # boxes in a frame; with fewer, it is quicker to try all pairs


class History(NamedTuple):
    """The last τ frames of one video, with their own scores, and the matrices between them."""

    frames: tuple[FrameDetections, ...] = ()
    edges: tuple[np.ndarray | Overlaps, ...] = ()


@dataclass(frozen=True)
class TubeletLinker:
    length: int = 4  # τ
    affinity_weight: float = 1.0  # λ
    steady_deviation: float | None = 0.02  # κ; None takes the mean always (Eq. 3)
    suppress: bool = False  # dummy nodes; they need a correlation
    per_class: bool = True

    def step(
        self, frame: FrameDetections, history: History, correlation: np.ndarray | None = None
    ) -> tuple[np.ndarray, History]:
        """The frame's new scores, and the history for the next frame.

        `correlation` is ρ between the previous frame's regions and this one's; without it,
        boxes link by IoU.
        """
        if not history.frames or self.length == 1:
            return frame.scores, History((frame,))
        before = history.frames[-1]
        latest = (
            find_overlaps(before, frame)
            if correlation is None and len(frame.scores) > _CROWD and self.affinity_weight >= 0
            else score_matrix(before, frame, self.affinity_weight, correlation, self.suppress)
        )
        window = History(
            (*history.frames, frame)[-self.length :], (*history.edges, latest)[1 - self.length :]
        )
        return self._rescore(window), window

    def _rescore(self, window: History) -> np.ndarray:
        frames, rescored = len(window.frames), window.frames[-1].scores.copy()
        scores = np.zeros((frames, max(len(frame.scores) for frame in window.frames)))
        groups = np.full(scores.shape, np.nan)  # padding equals no group
        for t, frame in enumerate(window.frames):
            scores[t, : len(frame.scores)] = frame.scores
            groups[t, : len(frame.scores)] = frame.classes if self.per_class else 0
        find_tubelets = self._finder(window, scores)
        for group in set(groups[-1, : len(rescored)].tolist()):
            tubelets = find_tubelets(groups == group)
            rescored[tubelets[:, -1]] = self._confidence(scores[np.arange(frames), tubelets])
        return rescored

    def _finder(self, window: History, scores: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """A function from the (T, M) boxes that may be used to their (K, T) tubelets."""
        overlaps = [edges for edges in window.edges if isinstance(edges, Overlaps)]
        if len(overlaps) == len(window.edges):
            return OverlapGraph(scores, overlaps, self.affinity_weight).tubelets
        frames, nodes = len(scores), scores.shape[1] + 1
        edges = np.full((frames - 1, nodes, nodes), -np.inf)
        for t, matrix in enumerate(window.edges):
            if isinstance(matrix, Overlaps):
                matrix = score_matrix(window.frames[t], window.frames[t + 1], self.affinity_weight)
            edges[t, : matrix.shape[0], : matrix.shape[1]] = matrix
        dummies = np.full((frames, 1), self.suppress)
        return lambda alive: extract_tubelets(edges, np.hstack([dummies, alive])) - 1

    def _confidence(self, scores: np.ndarray) -> np.ndarray:
        """Eq. 6 for (K, T) tubelet scores."""
        mean = scores.mean(axis=1)
        if self.steady_deviation is None:
            return mean
        return np.where(scores.std(axis=1) <= self.steady_deviation, scores.max(axis=1), mean)
