"""After matching: tracks take in their detections, start, wait or end."""

import numpy as np

from ...jit import inner
from ..detections import NO_REGION
from .filtering import correct, start
from .state import GAITS, NONE

# The share of a new detection in each running mean. A young track takes the plain mean.
SIZE_RATE = 0.2
SCORE_RATE = 0.03
RECENT_RATE = 0.28
HOME_RATE = 0.03
GAIT_RATE = 0.007
BELIEF = 0.7  # of the threshold: a weaker box is no evidence
FADING = 0.97  # of a track's evidence, with each detection
SHORT_WAIT = 3  # frames that a track without evidence waits for a detection
WAIT_PER_HIT = 1.0  # frames; no track waits longer
# A box starts no track if it scores under this share of the threshold, and among so many others.
FAINT = 0.35
FEW = 16


@inner
def take_in(
    track: np.record,
    filters: np.ndarray,
    i: int,
    box: np.record,
    threshold: float,
    gaits: np.ndarray,
) -> None:
    """Continue track `i` with `box`. A track without hits begins there, at its given velocity."""
    if track.hits:
        correct(track, filters, i, box, gaits)
    track.hits, track.missed, track.class_id = track.hits + 1, 0, box.class_id
    rate = max(SIZE_RATE, 1 / track.hits)
    track.w += rate * (box.w - track.w)
    track.h += rate * (box.h - track.h)
    track.side += rate * (box.side - track.side)
    track.room += rate * (box.room - track.room)
    track.score += max(SCORE_RATE, 1 / track.hits) * (box.score - track.score)
    track.recent += max(RECENT_RATE, 1 / track.hits) * (box.score - track.recent)
    track.evidence *= FADING
    if box.score >= BELIEF * threshold:
        track.evidence += box.score / threshold
    if track.hits == 1:
        track.x, track.y, track.home_x, track.home_y = box.x, box.y, box.x, box.y
        start(track, filters, i, gaits)
    elif track.hits > 2 and track.score >= threshold:
        for k in range(GAITS):
            gaits[k] += GAIT_RATE * (filters[i, k].weight - gaits[k])
    dx, dy = track.x - track.home_x, track.y - track.home_y
    track.home_x, track.home_y = track.home_x + HOME_RATE * dx, track.home_y + HOME_RATE * dy
    track.lately = np.sqrt(dx * dx + dy * dy) / track.side
    track.ever = max(track.ever, track.lately)


@inner
def choose_tracks(
    before: np.ndarray,
    found: np.ndarray,
    items: np.ndarray,
    threshold: float,
    area: float,
    patience: int,
    origin: np.ndarray,
) -> tuple[int, int]:
    """Fill `origin` with each next track's row in `before`, or NONE for a new one.

    The tracks with a detection come first, and those move to the front of `found` in the same
    order. Returns their number, and that of all tracks.
    """
    for i in range(len(before)):
        before[i].missed += 1
        before[i].region = NO_REGION
    seen = 0
    for j in range(len(found)):
        box, i = found[j], items[j].owner
        is_faint = box.score < FAINT * threshold and box.room < area / FEW
        if i != NONE:
            box.previous, before[i].missed = before[i].serial, 0
        elif is_faint or not box.side + abs(box.x) + abs(box.y) < np.inf:
            continue
        found[seen], origin[seen] = box, i
        seen += 1
    count = seen
    for i in range(len(before)):
        track = before[i]
        wait = patience if track.evidence > 1 else SHORT_WAIT
        if 0 < track.missed <= wait and track.missed <= WAIT_PER_HIT * track.hits:
            origin[count] = i
            count += 1
    return seen, count
