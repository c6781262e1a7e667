"""What the track linker remembers of one video."""

from typing import NamedTuple

import numpy as np

# A detection is a track seen once, so both are records of this type.
TRACK = np.dtype(
    [
        *((name, np.float64) for name in ("x", "y", "w", "h")),  # the centre and the sides, px
        *((name, np.float64) for name in ("vx", "vy")),  # px a frame
        ("score", np.float64),  # the running mean
        ("motion", np.float64),  # 0 for a track that never moved, 1 for one that clearly did
        ("hits", np.int64),  # frames with a detection
        ("missed", np.int64),  # frames since the last of them
        ("id", np.int64),
        ("class_id", np.int64),
        ("region", np.int64),  # in the latest frame, or NO_REGION
    ]
)


class Tracks(NamedTuple):
    """The live tracks. With no arguments, the state before a video's first frame."""

    records: np.ndarray = np.zeros(0, TRACK)  # (T,)
    votes: np.ndarray = np.zeros((0, 0))  # (T, classes) summed scores, where classes compete
    last_id: int = 0
    frames: int = 0  # seen so far
    size: tuple[int, int] | None = None  # of the latest frame
