"""The score from which a detector is believed, judging by its scores alone."""

from collections.abc import Iterable

import numpy as np

from ..structures import BoxTable

_BELIEVED_SHARE = 0.645  # of the mean score of the boxes that are believed
# So that footage without objects does not come to be believed, each frame is taken to hold a
# fraction of a box with a middling score.
_ASSUMED_BOXES, _ASSUMED_SCORE = 0.2, 0.55


def own_threshold(videos: Iterable[BoxTable]) -> float:
    """The highest threshold that is a set share of the mean of the scores above it.

    So neither a mass of weak boxes moves it much, nor their having been cut off.
    """
    scores, frames = [np.zeros(0)], 0
    for boxes in videos:
        scores.append(boxes.score[~boxes.ignore])
        frames += len(np.unique(boxes.frame))
    falling, assumed = np.sort(np.concatenate(scores))[::-1], _ASSUMED_BOXES * max(frames, 1)
    sums = np.append(0, falling.cumsum()) + assumed * _ASSUMED_SCORE
    thresholds = _BELIEVED_SHARE * sums / (np.arange(len(sums)) + assumed)
    return float(thresholds[(np.append(falling, -np.inf) < thresholds).argmax()])
