"""Where nobody has measured the camera's motion: the shift that most sure tracks share."""

import numpy as np

from ...jit import inner
from .boxes import column_of
from .matching import reshaping
from .state import GAITS, record

VOTE = record("dx dy tolerance", "track")  # a shift that would put a track on a detection
MOST_VOTERS, MOST_VOTES = 20, 200  # more would only take longer
QUORUM = 3  # fewer tracks that move alike are as likely to be the objects' own motion
SMALL_SHIFT, MAX_SHIFT = 6.0, 64.0  # px beyond the predicted motion
AGREEMENT = 0.15  # sides
LASTING = 0.5  # of a shift is taken for a pan that will go on, the rest for a shake


@inner
def follow_camera(
    tracks: np.ndarray,
    filters: np.ndarray,
    found: np.ndarray,
    starts: np.ndarray,
    threshold: float,
    votes: np.ndarray,
    camera: np.ndarray,
) -> tuple[float, float]:
    """Move the predicted tracks by the shift that puts most of them on a detection.

    Writes the shake into `camera`, and returns the velocity that those tracks share. Both are zero
    without a majority. `votes` (MOST_VOTES,) is scratch.
    """
    for reach in (SMALL_SHIFT, MAX_SHIFT):  # the first is far quicker, and mostly enough
        voters, count = _collect(tracks, found, starts, threshold, reach, votes)
        agreed, dx, dy, vx, vy = _most_agreed(tracks, votes, count)
        if agreed >= QUORUM and 2 * agreed > voters:
            break
    else:
        return 0.0, 0.0
    for i in range(len(tracks)):
        track = tracks[i]
        track.x, track.y = track.x + dx, track.y + dy
        track.home_x += (1 - LASTING) * dx
        track.home_y += (1 - LASTING) * dy
        for k in range(GAITS):
            f = filters[i, k]
            f.x, f.y, f.vx, f.vy = f.x + dx, f.y + dy, f.vx + LASTING * dx, f.vy + LASTING * dy
    camera[0, 2], camera[1, 2] = (1 - LASTING) * dx, (1 - LASTING) * dy
    return vx + LASTING * dx, vy + LASTING * dy


@inner
def _collect(
    tracks: np.ndarray,
    found: np.ndarray,
    starts: np.ndarray,
    threshold: float,
    reach: float,
    votes: np.ndarray,
) -> tuple[int, int]:
    """Fill `votes`. Returns the number of voters, and that of votes."""
    voters = count = 0
    for turn in range(len(tracks)):
        i = turn * 7919 % len(tracks)  # a prime stride spreads the voters over the frame
        track = tracks[i]
        if voters == MOST_VOTERS or count == MOST_VOTES:
            break
        if track.missed or track.score < threshold:
            continue
        voters += 1
        for j in range(starts[column_of(track.x - reach)], starts[column_of(track.x + reach) + 1]):
            box = found[j]
            dx, dy = box.x - track.x, box.y - track.y
            near = dx * dx + dy * dy < reach**2 and count < MOST_VOTES
            if near and box.score >= track.score / 2 and reshaping(track, box) < 4:
                vote, count = votes[count], count + 1
                vote.dx, vote.dy, vote.tolerance, vote.track = dx, dy, AGREEMENT * track.side, i
    return voters, count


@inner
def _most_agreed(
    tracks: np.ndarray, votes: np.ndarray, count: int
) -> tuple[int, float, float, float, float]:
    """How many tracks agree on one shift, that shift, and their mean velocity."""
    most, best = 0.0, (0, 0.0, 0.0, 0.0, 0.0)
    for a in range(count):
        agreed, last, x, y, u, v = 0, -1, 0.0, 0.0, 0.0, 0.0
        for b in range(count):
            vote = votes[b]
            apart = (vote.dx - votes[a].dx) ** 2 + (vote.dy - votes[a].dy) ** 2
            if apart < vote.tolerance**2 and vote.track != last:
                agreed, last = agreed + 1, vote.track
                x, y, u, v = x + vote.dx, y + vote.dy, u + tracks[last].vx, v + tracks[last].vy
        # The smaller shift wins a tie, as in a row of parked cars.
        support = agreed - (abs(votes[a].dx) + abs(votes[a].dy)) / (2 * MAX_SHIFT)
        if support > most:
            most, best = support, (agreed, x / agreed, y / agreed, u / agreed, v / agreed)
    return best
