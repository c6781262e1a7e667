"""Precision, recall and F1 at every score threshold."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .matching import ClassMatcher, Outcome


class Sweep(NamedTuple):
    """What keeping the detections that score at least `threshold` gives, for each such score."""

    threshold: np.ndarray  # falling
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray


def sweep_thresholds(matchers: Sequence[ClassMatcher], outcomes: Sequence[Outcome]) -> Sweep:
    """Over all classes together, from one outcome of each class's matcher."""
    pairs = zip(matchers, outcomes, strict=True)
    scores = np.concatenate([m.detections.score[o.hit | o.false_alarm] for m, o in pairs])
    order = np.argsort(-scores, kind="stable")
    hits = np.cumsum(np.concatenate([o.ranked_hits for o in outcomes])[order])
    # A threshold cannot part equal scores, so only the last of each run is a choice.
    ends = np.flatnonzero(np.diff(scores[order], append=-math.inf))
    hits, kept = hits[ends], ends + 1
    labels = max(sum(outcome.label_count for outcome in outcomes), 1)
    return Sweep(scores[order][ends], hits / kept, hits / labels, 2 * hits / (kept + labels))
