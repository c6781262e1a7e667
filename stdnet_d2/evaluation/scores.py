"""From labels and detections to a protocol's scores."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..structures import BoxTable, Dataset
from .matching import ALL_SIZES, SIZE_BINS, ClassMatcher, class_matchers
from .pooling import pool_videos
from .thresholds import sweep_thresholds
from .tracking import tracking_scores

Scores = dict[str, float | None]

PER_CLASS_KEYS = ("AP", "AP50", "APxs", "AP50xs", "APc")


def score(
    dataset: Dataset,
    detections: Mapping[str, BoxTable],
    protocol: str = "coco",
    class_agnostic: bool = False,
) -> Scores:
    """Score every video of `dataset`, in percent. A score without labels to find is None.

    `detections` holds one table for each video, by name. With several classes, the keys
    `AP-<class>`, `AP50-<class>` and so on, for each of PER_CLASS_KEYS, follow the means. Where
    labels and detections both have track ids, the tracking scores are added.
    """
    pool = pool_videos(dataset, detections, protocol, class_agnostic)
    return summarize(class_matchers(pool)) | tracking_scores(pool)


class CentreScore(NamedTuple):
    ap: float | None  # APc, in percent; None without labels
    threshold: float | None  # the lowest score to keep for the best F1; None without a hit
    f1: float  # at that threshold, in percent


def score_centres(
    dataset: Dataset, detections: Mapping[str, BoxTable], class_agnostic: bool = False
) -> CentreScore:
    """APc alone, at a fraction of the cost of `score`, and the best score threshold by centres."""
    matchers = class_matchers(pool_videos(dataset, detections, "coco", class_agnostic))
    outcomes = [matcher.match_centres() for matcher in matchers]
    pairs = zip(matchers, outcomes, strict=True)
    ap = class_mean(matchers, [percent_ap(m, o.ranked_hits, o.label_count) for m, o in pairs])
    sweep = sweep_thresholds(matchers, outcomes)
    if not sweep.f1.any():
        return CentreScore(ap, None, 0.0)
    best = sweep.f1.argmax()
    return CentreScore(ap, float(sweep.threshold[best]), 100 * float(sweep.f1[best]))


def summarize(matchers: Sequence[ClassMatcher]) -> Scores:
    by_class = [_class_scores(matcher) for matcher in matchers]
    scores = {key: class_mean(matchers, [s[key] for s in by_class]) for key in by_class[0]}
    if len(matchers) > 1:
        for matcher, own in zip(matchers, by_class, strict=True):
            scores.update({f"{key}-{matcher.name}": own[key] for key in PER_CLASS_KEYS})
    return scores


def class_mean(matchers: Sequence[ClassMatcher], values: Sequence[float | None]) -> float | None:
    """The protocol's mean of one value a class, over the classes where it is defined."""
    defined = [(v, m.weight) for m, v in zip(matchers, values, strict=True) if v is not None]
    if not defined:
        return None
    return sum(value * weight for value, weight in defined) / sum(w for _, w in defined)


def percent_ap(matcher: ClassMatcher, ranked_hits: np.ndarray, labels: int) -> float | None:
    return 100 * matcher.protocol.average_precision(ranked_hits, labels) if labels else None


def _class_scores(matcher: ClassMatcher) -> Scores:
    own_ious = matcher.protocol.ious
    ious = sorted({0.5, 0.75, *own_ious})
    ap = {}
    for size, areas in {"": ALL_SIZES, **SIZE_BINS}.items():
        for iou, outcome in zip(ious, matcher.match(ious, areas), strict=True):
            ap[size, iou] = percent_ap(matcher, outcome.ranked_hits, outcome.label_count)

    def mean_ap(size: str) -> float | None:
        return _mean([ap[size, iou] for iou in own_ious])

    scores = {"AP": mean_ap(""), "AP50": ap["", 0.5], "AP75": ap["", 0.75]}
    by_centres = matcher.match_centres()
    scores["APc"] = percent_ap(matcher, by_centres.ranked_hits, by_centres.label_count)
    scores |= {"APxs": mean_ap("xs"), "AP50xs": ap["xs", 0.5]}
    scores |= {f"AP{size}": mean_ap(size) for size in ("s", "m", "l")}
    for cap in matcher.protocol.caps:
        outcomes = matcher.match(own_ious, cap=cap)
        scores[f"AR{cap}"] = _mean(
            [100 * np.count_nonzero(o.hit) / o.label_count for o in outcomes if o.label_count]
        )
    return scores


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None
