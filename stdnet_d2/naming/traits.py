"""What half a second of a track says about its object.

Size and brightness count only by how they change: their levels tell of the range and the camera.
"""

import numpy as np

WINDOW = 16  # sightings
HOP = WINDOW // 2
TRAITS = 42
_FASTEST = 30  # sightings a second; the frames of a faster video are thinned out
_SWERVE_LAGS = 1, 3, 7  # sightings
# Under these, changes are noise, which a logarithm would magnify.
_LEAST_CHANGE, _LEAST_MOVE = 0.005, 0.02  # the second is in px


def frames_apart(fps: float) -> int:
    """From one sighting to the next."""
    return max(round(fps / _FASTEST), 1)


def traits_of(blobs: np.ndarray, frames: np.ndarray, fps: float) -> np.ndarray:
    """(N, TRAITS), from N windows: (N, WINDOW) blobs, and their rising frame numbers.

    The first trait says whether the footage is in colour.
    """
    step = np.median(np.diff(frames), axis=1)
    levels, shape = _levels(blobs), _shape(blobs)
    look = shape.mean(axis=2)
    look[:2] = np.abs(look[:2])  # left and right are alike
    series = np.concatenate([levels, shape])
    flicker = np.concatenate([series.std(axis=2), np.abs(np.diff(series, 2)).mean(axis=2)])
    moves = _moves(np.stack([blobs["x"], blobs["y"]]), (frames[:, -1] - frames[:, 0]) / step)
    logs = np.log(np.vstack([flicker + _LEAST_CHANGE, moves + _LEAST_MOVE, step / fps]))
    return np.vstack([blobs["in_colour"].mean(axis=1), look, logs]).T


def _levels(blobs: np.ndarray) -> np.ndarray:
    peak, width, height = blobs["peak"] + 1, np.sqrt(blobs["xx"]), np.sqrt(blobs["yy"])
    return np.log([peak, blobs["mass"], width, height, peak * blobs["glow"]])


def _shape(blobs: np.ndarray) -> np.ndarray:
    area = np.sqrt(blobs["xx"] * blobs["yy"])
    tilt, aspect = blobs["xy"] / area, np.log(blobs["xx"] / area)
    halo, fill = np.log(blobs["glow"] / blobs["mass"]), np.log(blobs["mass"] / area)
    return np.stack([tilt, blobs["skew_x"], blobs["skew_y"], aspect, halo, fill, blobs["flatness"]])


def _moves(path: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Speeds, and how far the (2, N, WINDOW) paths swerve from a steady course."""
    speed = np.abs(path[..., -1] - path[..., 0]) / steps
    swerves = (path[..., 2 * k :] - 2 * path[..., k:-k] + path[..., : -2 * k] for k in _SWERVE_LAGS)
    return np.vstack([np.hypot(*speed), speed, *(np.median(np.abs(s), axis=2) for s in swerves)])
