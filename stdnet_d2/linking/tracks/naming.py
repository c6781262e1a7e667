"""A track's class, from the votes of its detections."""

from typing import NamedTuple

import numpy as np

CLEAR_MAJORITY = 0.55  # of the summed scores
_LEAST_VOTE = 1e-9  # so that a box with score 0 still names its track


class Votes(NamedTuple):
    classes: tuple[int, ...] = ()  # sorted; files may number them in any way
    sums: np.ndarray = np.zeros((0, 0))  # (tracks, classes)

    @classmethod
    def of(cls, track: np.ndarray, tracks: int, boxes: np.ndarray) -> "Votes":
        """Of `boxes`, each for its `track`."""
        classes = np.unique(boxes["class_id"])
        cells = track * len(classes) + classes.searchsorted(boxes["class_id"])
        sums = np.bincount(cells, boxes["score"] + _LEAST_VOTE, tracks * len(classes))
        return cls(tuple(classes.tolist()), sums.reshape(tracks, len(classes)))

    def with_frame(self, origin: np.ndarray, boxes: np.ndarray) -> "Votes":
        """For the tracks that continue those at `origin`. The first of them have `boxes`."""
        class_ids = boxes["class_id"]
        classes = np.array(sorted({*self.classes, *class_ids.tolist()}), np.int64)
        sums = np.zeros((len(self.sums) + 1, len(classes)))  # the last row is for new tracks
        sums[:-1, classes.searchsorted(self.classes)] = self.sums
        sums = sums.take(origin, axis=0)
        sums[np.arange(len(boxes)), classes.searchsorted(class_ids)] += boxes["score"] + _LEAST_VOTE
        return Votes(tuple(classes.tolist()), sums)

    def winners(self, unclear_class: int | None) -> np.ndarray:
        if not self.classes:
            return np.zeros(0, np.int64)
        winners = np.array(self.classes)[self.sums.argmax(axis=1)]
        if unclear_class is not None:
            winners[self.sums.max(axis=1) < CLEAR_MAJORITY * self.sums.sum(axis=1)] = unclear_class
        return winners
