"""Which live tracks are objects, and which of them were seen before."""

import numpy as np

from ...jit import inner, kernel
from .filtering import stroke_odds
from .matching import reshaping
from .state import NONE

CONFIRM_LEVEL = 1.1  # of the threshold, for a track's recent scores
CROWDING = 0.35  # the evidence needed falls with this power of the number of such tracks
# Less is asked of a track that takes over the id of a lost one.
HEIR_LEVEL = 0.85
HEIR_EVIDENCE = 3.0
HEIR_ODDS = 80.0


@kernel
def give_ids(
    tracks: np.ndarray,
    origin: np.ndarray,
    ids_before: np.ndarray,
    last_id: int,
    threshold: float,
    needed: float,
    ids: np.ndarray,
) -> int:
    """Fill in `ids`, and return the last one given."""
    busy = 1
    for i in range(len(tracks)):
        ids[i] = NONE if origin[i] == NONE else ids_before[origin[i]]
        busy += tracks[i].hits > 1 and tracks[i].recent >= CONFIRM_LEVEL * threshold
    for i in range(len(tracks)):
        track = tracks[i]
        if ids[i] != NONE or track.missed or track.hits < 2:
            continue
        if track.recent < HEIR_LEVEL * threshold:
            continue
        proven = track.evidence * busy**CROWDING >= needed
        proven &= track.recent >= CONFIRM_LEVEL * threshold
        lost = _lost_before(tracks, ids, i) if proven or track.evidence >= HEIR_EVIDENCE else NONE
        if lost != NONE:
            ids[i], ids[lost], tracks[lost].evidence = ids[lost], NONE, 0.0
        elif proven:
            last_id += 1
            ids[i] = last_id
    return last_id


@inner
def _lost_before(tracks: np.ndarray, ids: np.ndarray, i: int) -> int:
    """The confirmed track that most likely turned into track `i`, or NONE."""
    new, best, lost = tracks[i], 1.0, NONE
    for k in range(len(tracks)):
        old = tracks[k]
        if ids[k] == NONE or not old.missed or old.class_id != new.class_id:
            continue
        dx, dy = new.x - old.x + old.missed * old.vx, new.y - old.y + old.missed * old.vy
        speed = np.sqrt(max(old.vx**2 + old.vy**2, new.vx**2 + new.vy**2))
        odds = HEIR_ODDS * stroke_odds(dx, dy, speed, float(old.missed), new)
        odds /= (1 + reshaping(old, new) / 4) ** 3
        if odds > best:
            best, lost = odds, k
    return lost
