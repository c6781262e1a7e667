"""The figures behind the report, all from the matching that gives the scores."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...evaluation.matching import ALL_SIZES, AreaRange, ClassMatcher
from ...evaluation.pooling import Pool
from ...evaluation.precision import sampled_precision
from ...evaluation.scores import class_mean, percent_ap
from ...structures import BoxTable

SIDES = (0, 8, 12, 16, 24, 32, 64, 96, math.inf)  # px: square roots of area


class Sweep(NamedTuple):
    """What keeping the detections that score at least `threshold` gives, for each such score."""

    threshold: np.ndarray  # falling
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray


class VideoRow(NamedTuple):
    name: str
    ap: float | None
    labels: int
    misses: int
    false_alarms: int


class Analysis:
    """A pool matched at its protocol's loosest IoU, and cut at the score with the best F1."""

    def __init__(self, pool: Pool, matchers: Sequence[ClassMatcher]) -> None:
        self.pool, self.matchers = pool, matchers
        self.iou = pool.protocol.ious[0]
        self.outcomes = [matcher.match([self.iou])[0] for matcher in matchers]
        self.sweep = self._sweep()
        self.best = int(self.sweep.f1.argmax()) if self.sweep.f1.any() else None
        self.threshold = -math.inf if self.best is None else float(self.sweep.threshold[self.best])

    def class_curves(self, iou: float, sizes: AreaRange = ALL_SIZES) -> dict[int, np.ndarray]:
        """Precision at 101 recalls for each class that has labels, the commonest first."""
        outcomes = enumerate(matcher.match([iou], sizes)[0] for matcher in self.matchers)
        return {
            class_id: sampled_precision(outcome.ranked_hits, outcome.label_count)
            for class_id, outcome in sorted(outcomes, key=lambda item: -item[1].label_count)
            if outcome.label_count
        }

    def mean_curve(self, iou: float, sizes: AreaRange = ALL_SIZES) -> np.ndarray | None:
        if not (curves := self.class_curves(iou, sizes)):
            return None
        return np.average(list(curves.values()), 0, [self.matchers[c].weight for c in curves])

    def by_size(self) -> Iterator[tuple[str, int, float | None]]:
        """The name, label count and AP of each range of sides."""
        for low, high in pairwise(SIDES):
            areas = (math.nextafter(low**2, math.inf) if low else 0, high**2)
            outcomes = [matcher.match([self.iou], areas)[0] for matcher in self.matchers]
            aps = [
                percent_ap(matcher, outcome.ranked_hits, outcome.label_count)
                for matcher, outcome in zip(self.matchers, outcomes, strict=True)
            ]
            name = f"{low}–{high}" if high < math.inf else f"over {low}"
            yield name, sum(o.label_count for o in outcomes), class_mean(self.matchers, aps)

    def by_video(self) -> list[VideoRow]:
        """The lowest AP first. Each is a plain mean over the classes that the video holds."""
        videos = self.pool.dataset.videos

        def per_video(frames: np.ndarray) -> np.ndarray:
            return np.bincount(self.pool.video_of(frames), minlength=len(videos))

        aps: list[list[float]] = [[] for _ in videos]
        totals = np.zeros(len(videos), int)
        for matcher, outcome in zip(self.matchers, self.outcomes, strict=True):
            labels = per_video(matcher.labels.frame[outcome.wanted])
            totals += labels
            frames = matcher.detections.frame[outcome.hit | outcome.false_alarm]
            order = np.argsort(self.pool.video_of(frames), kind="stable")
            hits = np.split(outcome.ranked_hits[order], np.cumsum(per_video(frames)))
            for i in np.flatnonzero(labels):
                aps[i].append(100 * self.pool.protocol.average_precision(hits[i], labels[i]))
        misses, alarms = per_video(self.misses().frame), per_video(self.false_alarms().frame)
        rows = [
            VideoRow(video.name, float(np.mean(ap)) if ap else None, *counts)
            for video, ap, *counts in zip(videos, aps, totals, misses, alarms, strict=True)
        ]
        return sorted(rows, key=lambda row: math.inf if row.ap is None else row.ap)

    def misses(self) -> BoxTable:
        """Labels not found at the threshold: first those that no score finds, and the largest."""
        tables, never_found = [], []
        for matcher, outcome in zip(self.matchers, self.outcomes, strict=True):
            kept = np.append(matcher.detections.score >= self.threshold, False)
            missed = outcome.wanted & ~kept[outcome.found_by]
            tables.append(matcher.labels[missed])
            never_found.append(outcome.found_by[missed] < 0)
        misses = BoxTable.concat(tables)
        return misses[np.lexsort((-misses.area, ~np.concatenate(never_found), misses.ignore))]

    def false_alarms(self) -> BoxTable:
        """Detections at or above the threshold that found nothing, the most confident first."""
        pairs = zip(self.matchers, self.outcomes, strict=True)
        alarms = BoxTable.concat(
            [m.detections[o.false_alarm & (m.detections.score >= self.threshold)] for m, o in pairs]
        )
        return alarms[np.argsort(-alarms.score, kind="stable")]

    def spread(self, worst_first: BoxTable, count: int) -> BoxTable:
        """The worst boxes, at most one from any 30 frames: neighbours repeat the same mistake."""
        videos = self.pool.video_of(worst_first.frame)
        quota = math.ceil(count / max(len(np.unique(videos)), 1))
        taken: Counter[int] = Counter()
        eligible = np.ones(len(videos), bool)
        rows: list[int] = []
        while len(rows) < count and eligible.any():
            rows.append(row := int(eligible.argmax()))
            taken[videos[row]] += 1
            near = abs(worst_first.frame - worst_first.frame[row]) < 30
            eligible &= ~((videos == videos[row]) & (near | (taken[videos[row]] >= quota)))
        return worst_first[np.array(rows, int)]

    def _sweep(self) -> Sweep:
        pairs = zip(self.matchers, self.outcomes, strict=True)
        scores = np.concatenate([m.detections.score[o.hit | o.false_alarm] for m, o in pairs])
        order = np.argsort(-scores, kind="stable")
        hits = np.cumsum(np.concatenate([o.ranked_hits for o in self.outcomes])[order])
        # A threshold cannot part equal scores, so only the last of each run is a choice.
        ends = np.flatnonzero(np.diff(scores[order], append=-math.inf))
        hits, kept = hits[ends], ends + 1
        labels = max(sum(outcome.label_count for outcome in self.outcomes), 1)
        return Sweep(scores[order][ends], hits / kept, hits / labels, 2 * hits / (kept + labels))
