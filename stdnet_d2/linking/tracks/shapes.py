"""What a video shows of its own objects' size and shape.

Sure tracks that travel are taken for objects. A shape that is more common among them than among all
boxes speaks for a track, and one that only weak boxes have speaks against it.
"""

import numpy as np

from .paths import Paths
from .rescoring import HALF_TRAVEL

SHAPE_WEIGHT = 0.4  # of the log of the ratio
SURENESS = 8  # the power of its score with which a box vouches for its shape
STANDING = 0.05  # how much one vouches that does not travel
HALF_SHOWN = 10.0  # so many believed boxes that travel earn half of the weight
RARE = 0.03  # of the commonest shape's count; rarer ones are told apart no further
# Standard deviations among the objects of one kind, in logs.
SIZE_SPREAD = 0.22
ELONGATION_SPREAD = 0.2
PAD = 2.0  # px, by which the sides of a speck are unsure
STEP, SIZES, ELONGATIONS = 0.05, 120, 40  # of the grid on which shapes are counted


def gain_by_shape(
    boxes: np.ndarray, paths: Paths, travel: np.ndarray, threshold: float
) -> np.ndarray:
    """For each of `boxes`, in the log of the odds. They are in the order of the paths."""
    scores = boxes["score"] + 1e-9
    total = paths.sum(scores)
    w, h = np.log(abs(boxes["w"]) + PAD), np.log(abs(boxes["h"]) + PAD)
    size, elongation = (paths.sum(scores * u) / total / STEP for u in ((w + h) / 2, abs(w - h)))
    cells = _bin_of(size, SIZES) * ELONGATIONS + _bin_of(elongation, ELONGATIONS)
    moving, lengths = travel / (travel + HALF_TRAVEL), paths.lengths
    vouching = paths.sum(scores**SURENESS * (STANDING + moving))
    shown = paths.sum(moving * (scores >= threshold))

    gains, names = np.zeros(len(cells)), boxes["class_id"][paths.starts[:-1]]
    for name in np.unique(names):
        own = (names == name).nonzero()[0]
        ratio = _commonness(cells[own], vouching[own]) / _commonness(cells[own], lengths[own])
        gain = np.log(ratio)
        gain -= np.average(gain, weights=vouching[own])  # the sure tracks keep their scores
        gains[own] = gain * shown[own].sum() / (shown[own].sum() + HALF_SHOWN)
    return SHAPE_WEIGHT * gains[paths.track]


def _bin_of(values: np.ndarray, bins: int) -> np.ndarray:
    return np.nan_to_num(values).round().clip(0, bins - 1).astype(int)


def _commonness(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of shapes like that of each cell, from RARE to 1 + RARE."""
    counts = np.bincount(cells, weights, SIZES * ELONGATIONS).reshape(SIZES, ELONGATIONS)
    counts = _blur(SIZES, SIZE_SPREAD) @ counts @ _blur(ELONGATIONS, ELONGATION_SPREAD)
    return RARE + counts.take(cells) / counts.max()


def _blur(bins: int, spread: float) -> np.ndarray:
    places = np.arange(bins) * STEP / spread
    return np.exp(-(((places[:, None] - places).clip(-9, 9)) ** 2) / 2)
