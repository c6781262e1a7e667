"""A stretch of recorded video as paths: each track's detections in turn, oldest first."""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from .state import NONE


class Paths(NamedTuple):
    rows: np.ndarray  # (N,) the detections, track after track
    track: np.ndarray  # (N,) at each place in `rows`, rising from 0
    starts: np.ndarray  # (T + 1,) where each track begins in `rows`

    @classmethod
    def of(cls, previous: np.ndarray) -> "Paths":
        """`previous` holds the row before each row, which is an earlier one, or NONE."""
        rows = np.empty_like(previous)
        _walk(previous, successors(previous), rows)
        begins = previous[rows] == NONE
        return cls(rows, begins.cumsum() - 1, np.append(begins.nonzero()[0], len(rows)))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """For each track, of `values` that are in the order of `rows`."""
        return np.bincount(self.track, values, len(self.starts) - 1)

    def sums_over_last(self, count: int, values: np.ndarray) -> np.ndarray:
        """At each place in `rows`, of its track's latest `count` values."""
        totals = np.append(0, values.cumsum(dtype=float))
        first = np.maximum(np.arange(1, len(totals)) - count, self.starts[self.track])
        return totals[1:] - totals[first]


def successors(previous: np.ndarray) -> np.ndarray:
    following = np.full(len(previous) + 1, NONE)
    following[previous] = np.arange(len(previous))
    return following[:-1]


@kernel
def _walk(previous: np.ndarray, following: np.ndarray, rows: np.ndarray) -> None:
    count = 0
    for first in range(len(rows)):
        row = first if previous[first] == NONE else NONE
        while row != NONE:
            rows[count], count, row = row, count + 1, following[row]
