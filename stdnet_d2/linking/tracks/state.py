"""The tracker's records."""

from typing import NamedTuple

import numpy as np

NONE = -1


def record(reals: str, wholes: str = "") -> np.dtype:
    return np.dtype([(n, "f8") for n in reals.split()] + [(n, "i8") for n in wholes.split()])


# A detection. Besides its centre and sides, in px, it has:
#   side      the unit in which its motion is measured
#   room      the px² of the frame for each box that scores about as high, or higher
#   source    its row among the frame's detections
#   previous  the serial number of its track's detection before it, or NONE
BOX = record("x y w h side room score", "class_id source previous")

# An object that is followed: running means of its detections, its velocity in px a step, and
#   recent    a running mean of its scores with a short memory
#   evidence  which grows with each believed detection, and fades
#   home      a place on the ground that trails slowly behind it
#   lately    how far it is from there, in sides, and `ever` how far it has been
#   hits      the frames with a detection
#   missed    the frames since the last of them, whose number in the video is `serial`
TRACK = record(
    "x y w h side room score recent vx vy evidence home_x home_y lately ever",
    "class_id region hits missed serial",
)

# A track has one Kalman filter for each gait, from standing to darting, and weighs them by their
# fit. Both axes share the variances of place (pp) and velocity (vv), and their covariance (pv).
FILTER = record("weight x y vx vy pp pv vv")
GAITS = 4


class Scene(NamedTuple):
    """The objects that are followed, and what they have shown of how things move here."""

    tracks: np.ndarray = np.zeros(0, TRACK)  # (T,) those seen in the latest frame come first
    filters: np.ndarray = np.zeros((0, GAITS), FILTER)
    gaits: np.ndarray = np.full(GAITS, 1 / GAITS)  # how common each is
    serial: int = 0  # of the next detection that joins or starts a track
