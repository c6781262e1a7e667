"""One training sample. All have the same shapes, so that a pool can hold them in one tensor."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ....data.planes import ZERO, planes_of
from ....data.scenes import Sighting
from ....modeling.dense.loss import IGNORED, NAMELESS, PADDING

MAX_OBJECTS = 96
# In a single picture nothing can be seen to move, so nothing counts against an object.
STILL_SCORE = 0.7
_MIN_VISIBLE = 0.5  # an object cut down to less of its area is ignored


class Sample(NamedTuple):
    planes: np.ndarray  # (side, side, C) uint8
    objects: np.ndarray  # (MAX_OBJECTS, 6): x1, y1, x2, y2, class and score


def sample_of(
    image: np.ndarray, references: Sequence[np.ndarray], objects: np.ndarray, side: int
) -> Sample:
    """From a BGR image of up to `side` px, its aligned references, and (G, 6) objects."""
    greys = [cv2.cvtColor(r, cv2.COLOR_BGR2GRAY) if r.ndim == 3 else r for r in references]
    own = planes_of(image, greys)
    planes = np.full((side, side, own.shape[2]), ZERO, np.uint8)
    planes[: own.shape[0], : own.shape[1]] = own
    return Sample(planes, _within(objects, image.shape[1::-1]))


def as_objects(sightings: Sequence[Sighting], floor: float) -> np.ndarray:
    """Those with less evidence than `floor` are ignored, and those with little more score less."""
    objects = np.array([(*s.box, s.evidence / floor, s.score) for s in sightings]).reshape(-1, 6)
    objects[:, 5] -= np.interp(objects[:, 4], (1, 4, 12), (0.18, 0.08, 0))
    objects[:, 4] = np.where(objects[:, 4] >= 1, NAMELESS, IGNORED)
    return objects


def _within(objects: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    boxes = objects[:, :4].clip(0, size * 2)
    whole, visible = ((b[:, 2:4] - b[:, :2]).prod(axis=1) for b in (objects, boxes))
    classes = np.where(visible >= _MIN_VISIBLE * whole, objects[:, 4], IGNORED)
    rows = np.c_[boxes, classes, objects[:, 5]][visible > 0]
    if len(rows) > MAX_OBJECTS:  # the lowest ones give way to one ignored region
        rows, rest = np.split(rows[np.argsort(rows[:, 1])], [MAX_OBJECTS - 1])
        rows = np.vstack([rows, (*rest[:, :2].min(axis=0), *rest[:, 2:4].max(axis=0), IGNORED, 0)])
    padded = np.zeros((MAX_OBJECTS, 6), np.float32)
    padded[: len(rows)], padded[len(rows) :, 4] = rows, PADDING
    return padded
