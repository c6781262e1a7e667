"""Which recorded tracks are objects, and from where to where."""

import numpy as np

from .paths import Paths
from .settings import Settings

BELIEVED_SHARE = 0.35  # of a confirmed track's detections reach the threshold,
AMPLE = 1.5  # unless what they score above it is alone this many times the evidence needed
TRIM = 0.5  # of the threshold; weaker boxes at a track's ends get no id


def is_confirmed(scores: np.ndarray, paths: Paths, settings: Settings) -> np.ndarray:
    """For each track. `scores` is in the order of the paths."""
    believed = scores >= settings.threshold
    evidence = paths.sum(scores * believed) / settings.threshold
    count = paths.sum(believed)
    steady = count >= BELIEVED_SHARE * paths.lengths
    needed = settings.evidence_needed
    return (steady & (evidence >= needed)) | (evidence - count >= AMPLE * needed)


def is_between_solid(
    scores: np.ndarray, paths: Paths, settings: Settings, has_begun: np.ndarray
) -> np.ndarray:
    """For each detection. A track that `has_begun` did so before the paths."""
    solid = np.append(0, np.cumsum(scores >= TRIM * settings.threshold))
    before = np.repeat(solid[paths.starts[:-1]] - has_begun, paths.lengths)
    return (solid[1:] > before) & (solid[:-1] < np.repeat(solid[paths.starts[1:]], paths.lengths))
