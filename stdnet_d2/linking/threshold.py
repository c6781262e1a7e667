"""The score from which a detector is believed, judging by its scores alone."""

from collections.abc import Iterable

import numpy as np

from ..structures import BoxTable

_BELIEVED_SHARE = 0.632  # of the mean score of the boxes that are believed
_LEAST_SHARE = 0.41  # of the best score in a good frame; noise may reach right up to the objects
# So that footage without objects does not come to be believed, each frame is taken to hold a
# fraction of a box with a middling score.
_ASSUMED_BOXES, _ASSUMED_SCORE = 0.2, 0.55


def own_threshold(videos: Iterable[BoxTable]) -> float:
    """The highest threshold that is a set share of the mean of the scores above it.

    So neither a mass of weak boxes moves it much, nor their having been cut off.
    """
    scores, best = [np.zeros(0)], [np.zeros(0)]
    for boxes in videos:
        frames, own = boxes.frame[~boxes.ignore], boxes.score[~boxes.ignore]
        order = frames.argsort(kind="stable")
        scores.append(own)
        best.append(
            np.maximum.reduceat(own[order], np.diff(frames[order], prepend=-1).nonzero()[0])
        )
    falling, tops = np.sort(np.concatenate(scores))[::-1], np.concatenate(best)
    if not (count := len(tops)):
        return _BELIEVED_SHARE * _ASSUMED_SCORE
    sums = np.append(0, falling.cumsum()) + _ASSUMED_BOXES * count * _ASSUMED_SCORE
    thresholds = _BELIEVED_SHARE * sums / (np.arange(len(sums)) + _ASSUMED_BOXES * count)
    highest = thresholds[(np.append(falling, -np.inf) < thresholds).argmax()]
    return float(max(highest, _LEAST_SHARE * np.quantile(tops, 0.9)))
