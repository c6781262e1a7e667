"""Weighing a score by its track's history. False alarms mostly flash up, or stay in one place."""

from typing import Any

import numpy as np

from .paths import Paths
from .settings import Settings

# In the log of the odds: the difference between a track that travels and one that never moves.
TRAVEL_WEIGHT = 1.3
UNSURE_SHARE = 0.25  # of that, where the camera's motion is only guessed
NEUTRAL_TRAVEL = 0.3  # the share of full travel that leaves a score as it is
FLASH_DOUBT = 0.4  # against a track of one detection
HALF_TRAVEL = 0.8  # sides
TRAVEL_SPAN = 1.0  # s to either side


def weighed(scores: Any, lately: Any, ever: Any, hits: Any, frames: int, settings: Settings) -> Any:
    """`lately` and `ever` are how far the track has travelled over the ground, in sides."""
    travel = (lately / (lately + HALF_TRAVEL) + ever / (ever + HALF_TRAVEL)) / 2
    weight = TRAVEL_WEIGHT * (1.0 if settings.knows_camera else UNSURE_SHARE)
    history = weight * (travel - NEUTRAL_TRAVEL) - FLASH_DOUBT / hits
    odds = np.exp(history * (1 - 1 / frames))  # a first frame has no history to go by
    return scores * odds / (1 + scores * (odds - 1))


def weigh_paths(boxes: np.ndarray, paths: Paths, frames: int, settings: Settings) -> None:
    """Change the scores of `boxes`, which are in the order of the paths, under a still camera."""
    x, y, side = boxes["x"].copy(), boxes["y"].copy(), boxes["side"]
    firsts, lengths = paths.starts[:-1], paths.lengths
    place, span = np.arange(len(boxes)), settings.frames_in(TRAVEL_SPAN, least=10)
    before = np.maximum(place - span, np.repeat(firsts, lengths))
    after = np.minimum(place + span, np.repeat(paths.starts[1:] - 1, lengths))
    lately = np.sqrt((x[after] - x[before]) ** 2 + (y[after] - y[before]) ** 2) / side
    extents = (np.maximum.reduceat(u, firsts) - np.minimum.reduceat(u, firsts) for u in (x, y))
    ever = np.repeat(np.hypot(*extents), lengths) / side
    hits = np.repeat(lengths, lengths)
    boxes["score"] = weighed(boxes["score"], lately, ever, hits, frames, settings)
