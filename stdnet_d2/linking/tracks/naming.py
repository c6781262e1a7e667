"""A track's class, from the votes of its detections."""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from .state import NONE

CLEAR_MAJORITY = 0.55  # of the summed scores
_LEAST_VOTE = 1e-9  # so that a box with score 0 still names its track


class Votes(NamedTuple):
    classes: np.ndarray = np.zeros(0, np.int64)  # sorted; files may number them in any way
    sums: np.ndarray = np.zeros((0, 0))  # (tracks, classes)

    @classmethod
    def of(cls, track: np.ndarray, tracks: int, boxes: np.ndarray) -> "Votes":
        """Of `boxes`, each for its `track`."""
        classes = np.unique(boxes["class_id"])
        cells = track * len(classes) + classes.searchsorted(boxes["class_id"])
        sums = np.bincount(cells, boxes["score"] + _LEAST_VOTE, tracks * len(classes))
        return cls(classes, sums.reshape(tracks, len(classes)).astype(float, copy=False))

    def with_frame(self, origin: np.ndarray, boxes: np.ndarray) -> "Votes":
        """For the tracks that continue those at `origin`. The first of them have `boxes`."""
        sums = np.empty((len(origin), len(self.classes)))
        if _add_votes(self.classes, self.sums, origin, boxes, sums):
            return Votes(self.classes, sums)
        classes = np.union1d(self.classes, boxes["class_id"])
        wider = np.zeros((len(self.sums), len(classes)))
        wider[:, classes.searchsorted(self.classes)] = self.sums
        return Votes(classes, wider).with_frame(origin, boxes)

    def winners(self, unclear_class: int | None) -> np.ndarray:
        if len(self.classes) < 2:
            return self.classes.repeat(len(self.sums))
        winners = self.classes[self.sums.argmax(axis=1)]
        if unclear_class is not None:
            winners[self.sums.max(axis=1) < CLEAR_MAJORITY * self.sums.sum(axis=1)] = unclear_class
        return winners


@kernel
def _add_votes(
    classes: np.ndarray, before: np.ndarray, origin: np.ndarray, boxes: np.ndarray, sums: np.ndarray
) -> bool:
    """Fill `sums`. Returns whether the class of every box is among `classes`."""
    counted = 0
    for i in range(len(origin)):
        for k in range(len(classes)):
            sums[i, k] = 0.0 if origin[i] == NONE else before[origin[i], k]
            if i < len(boxes) and boxes[i].class_id == classes[k]:
                sums[i, k] += boxes[i].score + _LEAST_VOTE
                counted += 1
    return counted == len(boxes)
