"""What a track gains by each detection.

The gain is the log of the odds that the detection is the track's object, and not a new one or a
false alarm. So there is no fixed gate: the fewer boxes score as high, the farther a track may jump.
"""

import numpy as np

from ...jit import inner
from .assignment import offer
from .boxes import column_of
from .filtering import JITTER, density
from .state import GAITS

PRIOR_GAIN = 3.3
RESHAPING = 0.12  # the usual relative change of a side between two detections
OTHER_CLASS = 1.0  # the cost of a box of another class
LIKENESS = 2.0  # the gain for a region that correlates fully
FALL, RISE = 1.5, 0.5  # how much it counts against a box to score under its track, or over it
REACH = 0.8  # in mean distances between such boxes; nothing farther is looked at


@inner
def reshaping(a: np.record, b: np.record) -> float:
    """0 for boxes of one size, and about 1 for the usual difference between two detections."""
    wider, taller = (a.w - b.w) / (a.w + b.w + 8), (a.h - b.h) / (a.h + b.h + 8)
    return (wider * wider + taller * taller) * (2 / RESHAPING**2)


@inner
def offer_boxes(
    tracks: np.ndarray,
    filters: np.ndarray,
    found: np.ndarray,
    starts: np.ndarray,
    regions: np.ndarray,
    correlation: np.ndarray,
    threshold: float,
    per_class: bool,
    offers: np.ndarray,
) -> None:
    for i in range(len(tracks)):
        track = tracks[i]
        jitter, reach = (JITTER * track.side) ** 2, REACH * np.sqrt(track.room) + track.side / 2
        # A track that is sure, old and was just seen outbids the others.
        trust = np.exp(PRIOR_GAIN - 1 / track.hits) / (1 + track.missed)
        trust *= min(track.score / threshold, 1.0) ** 2
        has_region = 0 <= track.region < correlation.shape[0]
        for j in range(starts[column_of(track.x - reach)], starts[column_of(track.x + reach) + 1]):
            box = found[j]
            if not (box.x - track.x) ** 2 + (box.y - track.y) ** 2 < reach**2:
                continue
            odds = 0.0
            for k in range(GAITS):
                f = filters[i, k]
                odds += f.weight * density(box.x - f.x, box.y - f.y, f.pp + jitter)
            odds *= trust * box.room
            if has_region and 0 <= regions[box.source] < correlation.shape[1]:
                odds *= np.exp(LIKENESS * correlation[track.region, regions[box.source]])
            if odds <= 1 or (per_class and track.class_id != box.class_id):
                continue
            rise = box.score / track.score
            odds *= rise**FALL if rise < 1 else rise**-RISE
            odds /= (1 + reshaping(track, box) / 4) ** 3
            if odds > 1:
                offer(offers, i, j, np.log(odds) - OTHER_CLASS * (track.class_id != box.class_id))
