"""Weighing a score by its track's history. False alarms mostly flash up, or stay in one place."""

from typing import Any, NamedTuple

import numpy as np

from ...jit import inner
from .paths import Paths
from .settings import Settings

# In the log of the odds: the difference between a track that travels and one that never moves.
TRAVEL_WEIGHT = 1.3
UNSURE_SHARE = 0.25  # of that, and of what shapes say, where the camera's motion is only guessed
NEUTRAL_TRAVEL = 0.3  # the share of full travel that leaves a score as it is
FLASH_DOUBT = 0.4  # against a track of one detection
HALF_TRAVEL = 0.8  # sides
TRAVEL_SPAN = 1.0  # s to either side


class Travel(NamedTuple):
    """Of the track of each box."""

    lately: np.ndarray  # how far it went over the ground, in sides
    ever: np.ndarray
    hits: np.ndarray

    @classmethod
    def along(cls, boxes: np.ndarray, paths: Paths, settings: Settings) -> "Travel":
        """`boxes` are in the order of the paths, under a still camera."""
        x, y, side = boxes["x"].copy(), boxes["y"].copy(), boxes["side"]
        firsts, lengths = paths.starts[:-1], paths.lengths
        place, span = np.arange(len(boxes)), settings.frames_in(TRAVEL_SPAN, least=10)
        before = np.maximum(place - span, np.repeat(firsts, lengths))
        after = np.minimum(place + span, np.repeat(paths.starts[1:] - 1, lengths))
        lately = np.sqrt((x[after] - x[before]) ** 2 + (y[after] - y[before]) ** 2)
        extents = (np.maximum.reduceat(u, firsts) - np.minimum.reduceat(u, firsts) for u in (x, y))
        ever = np.repeat(np.hypot(*extents), lengths)
        return cls(lately / side, ever / side, np.repeat(lengths, lengths))


def trust_in_travel(settings: Settings) -> float:
    return 1.0 if settings.knows_camera else UNSURE_SHARE


# The `py_func` of these two takes arrays as well.


@inner
def gain_by_history(lately: Any, ever: Any, hits: Any, trust: float) -> Any:
    """In the log of the odds."""
    travel = (lately / (lately + HALF_TRAVEL) + ever / (ever + HALF_TRAVEL)) / 2
    return trust * TRAVEL_WEIGHT * (travel - NEUTRAL_TRAVEL) - FLASH_DOUBT / hits


@inner
def rescored(score: Any, gain: Any, frames: int) -> Any:
    """After so many `frames`; the first has no history to go by, and keeps its scores."""
    odds = np.exp(gain * (1 - 1 / frames))
    return score * odds / (1 + score * (odds - 1))
