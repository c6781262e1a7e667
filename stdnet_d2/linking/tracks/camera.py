"""The camera's motion, read from the shift that most tracks share."""

import numpy as np

from ...jit import jit
from .grid import Grid, find_near
from .matching import alike_in_size

CONFIDENT = 0.3  # weaker tracks and detections have no say
VOTERS = 32  # tracks; more would only take longer
QUORUM = 3  # fewer tracks that move alike are as likely to be the objects' own motion
MAX_SHIFT = 64.0  # px beyond the predicted motion
AGREEMENT = 3.0  # px


@jit
def follow_camera(tracks: np.ndarray, found: np.ndarray, grid: Grid) -> tuple[float, float]:
    """Move the predicted `tracks` by the shift that puts most of them on a detection.

    Returns the velocity that those tracks share, or zero where there is no majority.
    """
    able = np.array([i for i, t in enumerate(tracks) if t.score >= CONFIDENT and not t.missed])
    voters = able[:: len(able) // VOTERS + 1]
    near = np.empty(len(found), np.int64)
    offers = [(0.0, 0.0, 0)][:0]  # each shift that would put a voter on a detection
    for i in voters:
        track = tracks[i]
        for j in near[: find_near(grid, track.x, track.y, MAX_SHIFT, near)]:
            if found[j].score >= CONFIDENT and alike_in_size(track, found[j]):
                offers.append((found[j].x - track.x, found[j].y - track.y, i))

    x, y = _most_offered(offers)
    count, last, total = 0, -1, np.zeros(4)
    for dx, dy, i in offers:
        if i != last and abs(dx - x) <= AGREEMENT and abs(dy - y) <= AGREEMENT:
            count, last = count + 1, i
            for k, value in enumerate((dx, dy, tracks[i].vx, tracks[i].vy)):
                total[k] += value
    if count < QUORUM or 2 * count <= len(voters):
        return 0.0, 0.0
    dx, dy, vx, vy = total / count
    for track in tracks:
        track.x += dx
        track.y += dy
        # Half of it is taken for a pan that will go on, half for a shake that will not.
        track.vx += dx / 2
        track.vy += dy / 2
    return vx + dx / 2, vy + dy / 2


@jit
def _most_offered(offers: list[tuple[float, float, int]]) -> tuple[float, float]:
    """The shift with most offers around it. The smaller wins a tie, as in a row of parked cars."""
    middle = int(MAX_SHIFT / AGREEMENT) + 2
    support = np.zeros((2 * middle + 1, 2 * middle + 1), np.int32)
    for dx, dy, _ in offers:
        # Each offer counts in the four bins around it, so that no edge of a bin splits a majority.
        column, row = int(dx / AGREEMENT + middle), int(dy / AGREEMENT + middle)
        for r in (row, row + 1):
            for c in (column, column + 1):
                support[r, c] += 1
    most, x, y = 0.0, 0.0, 0.0
    for dx, dy, _ in offers:
        column, row = round(dx / AGREEMENT + middle), round(dy / AGREEMENT + middle)
        count = support[row, column] - (abs(dx) + abs(dy)) / (2 * MAX_SHIFT)
        if count > most:
            most, x, y = count, dx, dy
    return x, y
