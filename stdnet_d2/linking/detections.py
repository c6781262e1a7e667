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

    def region_of_each(self) -> np.ndarray:
        return np.full(len(self.scores), NO_REGION) if self.regions is None else self.regions

    def as_table(self, index: int) -> BoxTable:
        corners = np.asarray(self.boxes, np.float64)
        xywh = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        return BoxTable.of(index, xywh, self.classes, self.scores)
