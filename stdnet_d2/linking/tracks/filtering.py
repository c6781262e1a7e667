"""How a track moves: interacting Kalman filters, one for each gait.

Lengths are in a box's own sides and the gaits' weights are learnt from the scene, so the same
constants serve parked cars at 30 frames a second and a shuttlecock.
"""

import numpy as np

from ...jit import inner
from .state import GAITS

# Standard deviations, in sides.
JITTER = 0.025  # of a detected centre
CALMEST_TURN = 0.005  # of the change in velocity over a step, in the first gait
TURN_RATIO = 6.5  # from one gait to the next
CALMEST_SPEED = 0.04  # of a new track's velocity, in the first gait
SPEED_RATIO = 4.0
CHANGE_OF_GAIT = 0.08  # its chance in a step
RAREST_GAIT = 0.02
STROKE_SPEED = 0.5  # sides a step, from which an object may be struck or bounce
STROKE_REACH = 6.0  # sides
ELBOW_ROOM = 20.0  # sides


@inner
def predict(tracks: np.ndarray, filters: np.ndarray, steps: float, camera: np.ndarray) -> None:
    a, b, right = camera[0, 0], camera[0, 1], camera[0, 2]
    c, d, down = camera[1, 0], camera[1, 1], camera[1, 2]
    for i in range(len(tracks)):
        track = tracks[i]
        x, y = track.home_x, track.home_y
        track.home_x, track.home_y = a * x + b * y + right, c * x + d * y + down
        turn = (CALMEST_TURN * track.side) ** 2 * steps
        for k in range(GAITS):
            f = filters[i, k]
            x, y = f.x + steps * f.vx, f.y + steps * f.vy
            f.x, f.y = a * x + b * y + right, c * x + d * y + down
            f.vx, f.vy = a * f.vx + b * f.vy, c * f.vx + d * f.vy
            f.pp += steps * (2 * f.pv + steps * (f.vv + turn / 3))
            f.pv += steps * (f.vv + turn / 2)
            f.vv += turn
            turn *= TURN_RATIO**2
        _average(track, filters, i)


@inner
def density(dx: float, dy: float, variance: float) -> float:
    """Of such an error, a px². Student's t, whose tails allow for sudden turns."""
    fall = variance + (dx * dx + dy * dy) / 4
    return variance * variance / (2 * np.pi * fall * fall * fall)


@inner
def stroke_odds(dx: float, dy: float, speed: float, steps: float, box: np.record) -> float:
    """That `box` is an object that was lost so far away, and has turned in any direction.

    Only a quick object in an empty scene is given that benefit of the doubt.
    """
    quick = speed**2 / (speed**2 + (STROKE_SPEED * box.side) ** 2)
    alone = min(box.room / (ELBOW_ROOM * box.side) ** 2, 1.0)
    spread = min(box.side + speed * steps, STROKE_REACH * box.side)
    return quick * alone * box.room * density(dx, dy, spread**2)


@inner
def start(track: np.record, filters: np.ndarray, i: int, gaits: np.ndarray) -> None:
    speed = CALMEST_SPEED * track.side
    for k in range(GAITS):
        f = filters[i, k]
        f.weight, f.x, f.y, f.vx, f.vy = gaits[k], track.x, track.y, track.vx, track.vy
        f.pp, f.pv, f.vv = (JITTER * track.side) ** 2, 0.0, speed**2
        speed *= SPEED_RATIO


@inner
def correct(
    track: np.record, filters: np.ndarray, i: int, box: np.record, gaits: np.ndarray
) -> None:
    jitter, total = (JITTER * track.side) ** 2, 0.0
    for k in range(GAITS):
        f = filters[i, k]
        dx, dy = box.x - f.x, box.y - f.y
        f.weight *= density(dx, dy, f.pp + jitter)
        total += f.weight
        pull, push = f.pp / (f.pp + jitter), f.pv / (f.pp + jitter)
        f.x, f.y, f.vx, f.vy = f.x + pull * dx, f.y + pull * dy, f.vx + push * dx, f.vy + push * dy
        f.pp, f.pv, f.vv = f.pp * (1 - pull), f.pv * (1 - pull), f.vv - push * f.pv
    pp = pv = vv = 0.0
    for k in range(GAITS):
        f = filters[i, k]
        f.weight /= total
        pp, pv, vv = pp + f.weight * f.pp, pv + f.weight * f.pv, vv + f.weight * f.vv
    _average(track, filters, i)

    # The object may change its gait now, so each filter takes in some of the average.
    for k in range(GAITS):
        f = filters[i, k]
        arriving = CHANGE_OF_GAIT * (gaits[k] + RAREST_GAIT) / (1 + GAITS * RAREST_GAIT)
        f.weight = (1 - CHANGE_OF_GAIT) * f.weight + arriving
        new = arriving / f.weight
        dx, dy, dvx, dvy = track.x - f.x, track.y - f.y, track.vx - f.vx, track.vy - f.vy
        f.x, f.y, f.vx, f.vy = f.x + new * dx, f.y + new * dy, f.vx + new * dvx, f.vy + new * dvy
        f.pp += new * (pp - f.pp + (1 - new) * (dx * dx + dy * dy) / 2)
        f.pv += new * (pv - f.pv + (1 - new) * (dx * dvx + dy * dvy) / 2)
        f.vv += new * (vv - f.vv + (1 - new) * (dvx * dvx + dvy * dvy) / 2)


@inner
def _average(track: np.record, filters: np.ndarray, i: int) -> None:
    x = y = vx = vy = 0.0
    for k in range(GAITS):
        f = filters[i, k]
        x, y = x + f.weight * f.x, y + f.weight * f.y
        vx, vy = vx + f.weight * f.vx, vy + f.weight * f.vy
    track.x, track.y, track.vx, track.vy = x, y, vx, vy
