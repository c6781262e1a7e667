"""Which recorded tracks are objects, from where to where, and under which id and name."""

from typing import NamedTuple

import numpy as np

from .naming import Votes
from .paths import Paths
from .settings import Settings
from .state import NONE

BELIEVED_SHARE = 0.35  # of a confirmed track's detections reach the threshold,
CLEAR = 1.15  # unless it was clearly over the threshold, by this factor, for a while:
AMPLE = 0.3  # the excess must add up to this share of the evidence needed,
WHILE = 90  # within so many detections, or rare flickers would in time confirm any clutter
# How far a box may lie off the line between its neighbours, and still be believed:
ASTRAY_SIDES = 1.0
ASTRAY_SHARE = 0.15  # of their distance, on top of that
TRIM = 0.5  # of the threshold; weaker boxes at a track's ends get no id


class Identities(NamedTuple):
    """Of the track of each detection."""

    ids: np.ndarray = np.zeros(0, np.int64)
    names: np.ndarray = np.zeros(0, np.int64)


def identify(
    boxes: np.ndarray,
    times: np.ndarray,
    paths: Paths,
    is_due: np.ndarray,
    known: Identities,
    last_id: int,
    settings: Settings,
) -> tuple[Identities, np.ndarray]:
    """The identities of `boxes`, which are in the order of the paths, and the id that each shows.

    The window's first rows are `known`, and pass their identities on. New ids follow `last_id`, and
    go only to tracks that show them in a row that `is_due`, so that none is skipped.
    """
    track, scores = paths.track, boxes["score"].copy()
    ids = np.full(len(paths.lengths), NONE)
    names = Votes.of(track, len(ids), boxes).winners(settings.unclear_class)
    old = (paths.rows < len(known.ids)).nonzero()[0]
    old = old[known.ids[paths.rows[old]] != NONE]
    ids[track[old]], names[track[old]] = known.ids[paths.rows[old]], known.names[paths.rows[old]]

    shown = _is_between_solid(scores, paths, settings, has_begun=ids != NONE)
    confirmed = _is_confirmed(scores, _is_astray(boxes, times, paths), paths, settings)
    new = confirmed & (ids == NONE) & (paths.sum(shown & is_due) > 0)
    ids[new] = last_id + 1 + np.arange(new.sum())
    return Identities(ids[track], names[track]), np.where(shown, ids[track], NONE)


def _is_astray(boxes: np.ndarray, times: np.ndarray, paths: Paths) -> np.ndarray:
    """For each detection. Flashes of noise that were linked by chance make a zigzag."""
    places, astray = boxes["x"] + 1j * boxes["y"], np.zeros(len(boxes), bool)
    inner = (paths.track[:-2] == paths.track[2:]).nonzero()[0] + 1
    before, after = inner - 1, inner + 1
    chord = places[after] - places[before]
    along = (times[inner] - times[before]) / (times[after] - times[before])
    allowed = ASTRAY_SIDES * boxes["side"][inner] + ASTRAY_SHARE * abs(chord)
    astray[inner] = abs(places[before] + along * chord - places[inner]) > allowed
    return astray


def _is_confirmed(
    scores: np.ndarray, astray: np.ndarray, paths: Paths, settings: Settings
) -> np.ndarray:
    believed, needed = (scores >= settings.threshold) & ~astray, settings.evidence_needed
    count, evidence = paths.sum(believed), paths.sum(scores * believed) / settings.threshold
    is_steady = count >= BELIEVED_SHARE * paths.lengths
    excess = (scores / settings.threshold - CLEAR).clip(0)
    lately = paths.sums_over_last(WHILE, excess)
    return (is_steady & (evidence >= needed)) | (paths.sum(lately >= AMPLE * needed) > 0)


def _is_between_solid(
    scores: np.ndarray, paths: Paths, settings: Settings, has_begun: np.ndarray
) -> np.ndarray:
    """For each detection. A track that `has_begun` did so before the paths."""
    solid = np.append(0, np.cumsum(scores >= TRIM * settings.threshold))
    before = np.repeat(solid[paths.starts[:-1]] - has_begun, paths.lengths)
    return (solid[1:] > before) & (solid[:-1] < np.repeat(solid[paths.starts[1:]], paths.lengths))
