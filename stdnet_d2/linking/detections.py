"""What a linker takes from each frame."""

from typing import NamedTuple

import numpy as np

from ..structures import BoxTable

NO_REGION = -1


class FrameDetections(NamedTuple):
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,)
    regions: np.ndarray | None = None  # (n,) the region that each box came from, or NO_REGION

    @property
    def xywh(self) -> np.ndarray:
        boxes = np.array(self.boxes, np.float64, order="C").reshape(-1, 4)
        corners = boxes.view(complex)  # NumPy is slow on rows of two
        corners[:, 1] -= corners[:, 0]
        return boxes

    def region_of_each(self) -> np.ndarray:
        return np.full(len(self.scores), NO_REGION) if self.regions is None else self.regions

    def standardized(self) -> "FrameDetections":
        """A copy in the one set of types that the tracker is compiled for."""
        return FrameDetections(
            np.array(self.boxes, np.float64, order="C").reshape(-1, 4),
            np.array(self.scores, np.float64),
            np.array(self.classes, np.int64),
            None if self.regions is None else np.array(self.regions, np.int64),
        )

    def as_table(self, index: int, ids: np.ndarray | None = None) -> BoxTable:
        scores, classes = np.array(self.scores, np.float64), np.array(self.classes, np.int64)
        count = len(scores)
        ids = np.full(count, -1) if ids is None else ids
        return BoxTable(
            np.full(count, index), self.xywh, classes, scores, ids, np.zeros(count, bool)
        )
