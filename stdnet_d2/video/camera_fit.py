"""The camera's motion between two frames, from corners of which some lie on moving things."""

from typing import NamedTuple

import cv2
import numpy as np

MIN_AGREEING = 10  # fewer corners may all lie on one object
_MIN_FOR_PERSPECTIVE = 24
TOLERANCE = 0.6  # px of the preview, within which a corner agrees with the camera
_STRONGEST = 6  # corners weigh no more than the next, as they may lie on objects


class Pairs(NamedTuple):
    """A key frame's corners, and where they are now."""

    before: np.ndarray
    after: np.ndarray
    strengths: np.ndarray

    def only(self, kept: np.ndarray) -> "Pairs":
        return Pairs(*(column[kept] for column in self))

    def errors(self, motion: np.ndarray) -> np.ndarray:
        return np.abs(cv2.perspectiveTransform(self.before, motion) - self.after).max((1, 2))

    def cost(self, motion: np.ndarray, weights: np.ndarray | None = None) -> float:
        return float(np.average(np.minimum(self.errors(motion), TOLERANCE), weights=weights))

    def fitted_similarity(self, weights: np.ndarray) -> np.ndarray:
        """Least squares. In complex numbers, a turn and a zoom are one factor."""
        before, after = (points[:, 0] @ (1, 1j) for points in (self.before, self.after))
        shares = weights / weights.sum()
        spread = (before - shares @ before).conj() * shares
        factor = (spread @ after) / (spread @ before)
        shift = shares @ (after - factor * before)
        a, b = factor.real, factor.imag
        return np.array([[a, -b, shift.real], [b, a, shift.imag], [0, 0, 1]])

    def agreed_similarity(self) -> np.ndarray:
        fitted, _ = cv2.estimateAffinePartial2D(
            self.before, self.after, ransacReprojThreshold=TOLERANCE, maxIters=100
        )
        return np.eye(3) if fitted is None else np.vstack([fitted, (0, 0, 1)])


def camera_motion(pairs: Pairs) -> np.ndarray:
    """Each model has to earn its freedom: with more, noise and crowds would bend the picture."""
    still: np.ndarray = np.eye(3)
    if np.median(pairs.errors(still)) <= TOLERANCE / 12:
        return still
    # All corners have the same say in what the ground is, or a bright flock would pass for it.
    best = pairs.agreed_similarity()
    if pairs.cost(best) >= 0.9 * pairs.cost(still):
        best = still
    ground = pairs.only(pairs.errors(best) < 4 * TOLERANCE)
    if len(ground.before) < MIN_AGREEING:
        return best
    # Where it lies is for the strong ones to say: those in a plain sky or a haze wander.
    weights = np.minimum(ground.strengths, ground.strengths[_STRONGEST])
    if best is not still:
        misfit = 1 + (ground.errors(best) / TOLERANCE) ** 2
        best = ground.fitted_similarity(weights / misfit**2)
    cost = ground.cost(best, weights)
    if len(ground.before) >= _MIN_FOR_PERSPECTIVE and cost > TOLERANCE / 6:
        perspective, _ = cv2.findHomography(
            ground.before, ground.after, cv2.RANSAC, TOLERANCE, maxIters=30
        )
        if perspective is not None and ground.cost(perspective, weights) < 0.85 * cost:
            return perspective
    return best
