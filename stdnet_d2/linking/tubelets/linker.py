"""Rescoring a frame's detections along their tubelets (Eq. 3 and 6, Algorithm 1)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..detections import FrameDetections
from .edges import score_matrix
from .viterbi import DUMMY, extract_tubelets


class History(NamedTuple):
    """The last τ frames of one video, with their own scores, and the matrices between them."""

    frames: tuple[FrameDetections, ...] = ()
    edges: tuple[np.ndarray, ...] = ()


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
        latest = score_matrix(
            history.frames[-1], frame, self.affinity_weight, correlation, self.suppress
        )
        window = History(
            (*history.frames, frame)[-self.length :], (*history.edges, latest)[1 - self.length :]
        )
        return self._rescore(window), window

    def _rescore(self, window: History) -> np.ndarray:
        frames = len(window.frames)
        nodes = 1 + max(len(frame.scores) for frame in window.frames)
        edges = np.full((frames - 1, nodes, nodes), -np.inf)
        for t, matrix in enumerate(window.edges):
            edges[t, : matrix.shape[0], : matrix.shape[1]] = matrix
        scores = np.zeros((frames, nodes))
        groups = np.full((frames, nodes), np.nan)  # padding equals no group
        for t, frame in enumerate(window.frames):
            scores[t, 1 : len(frame.scores) + 1] = frame.scores
            groups[t, 1 : len(frame.scores) + 1] = frame.classes if self.per_class else 0

        rescored = window.frames[-1].scores.copy()
        for group in set(groups[-1, 1 : len(rescored) + 1].tolist()):
            alive = groups == group
            alive[:, DUMMY] = self.suppress
            tubelets = extract_tubelets(edges, alive)
            rescored[tubelets[:, -1] - 1] = self._confidence(scores[np.arange(frames), tubelets])
        return rescored

    def _confidence(self, scores: np.ndarray) -> np.ndarray:
        """Eq. 6 for (K, T) tubelet scores."""
        mean = scores.mean(axis=1)
        if self.steady_deviation is None:
            return mean
        return np.where(scores.std(axis=1) <= self.steady_deviation, scores.max(axis=1), mean)
