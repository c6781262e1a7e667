"""The figures behind the report, all from the matching that gives the scores."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...evaluation.matching import ALL_SIZES, AreaRange, ClassMatcher, Outcome
from ...evaluation.pooling import Pool
from ...evaluation.precision import sampled_precision
from ...evaluation.scores import class_mean, percent_ap
from ...evaluation.thresholds import sweep_thresholds
from ...structures import BoxTable

SIDES = (0, 8, 12, 16, 24, 32, 64, 96, math.inf)  # px: square roots of area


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
        self.outcomes = self.match(self.iou)
        self.sweep = sweep_thresholds(matchers, self.outcomes)
        self.best = int(self.sweep.f1.argmax()) if self.sweep.f1.any() else None
        self.threshold = -math.inf if self.best is None else float(self.sweep.threshold[self.best])

    def match(self, iou: float | None, sizes: AreaRange = ALL_SIZES) -> list[Outcome]:
        """For each class. Without an IoU, by centres."""
        return [m.match([iou], sizes)[0] if iou else m.match_centres(sizes) for m in self.matchers]

    def class_curves(
        self, iou: float | None, sizes: AreaRange = ALL_SIZES
    ) -> dict[int, np.ndarray]:
        """Precision at 101 recalls for each class that has labels, the commonest first."""
        outcomes = enumerate(self.match(iou, sizes))
        return {
            class_id: sampled_precision(outcome.ranked_hits, outcome.label_count)
            for class_id, outcome in sorted(outcomes, key=lambda item: -item[1].label_count)
            if outcome.label_count
        }

    def mean_curve(self, iou: float | None, sizes: AreaRange = ALL_SIZES) -> np.ndarray | None:
        if not (curves := self.class_curves(iou, sizes)):
            return None
        return np.average(list(curves.values()), 0, [self.matchers[c].weight for c in curves])

    def by_size(self, iou: float | None) -> Iterator[tuple[str, int, float | None]]:
        """The name, label count and AP of each range of sides."""
        for low, high in pairwise(SIDES):
            outcomes = self.match(iou, (math.nextafter(low**2, math.inf) if low else 0, high**2))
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

    def labels_found(self) -> tuple[BoxTable, np.ndarray]:
        """The labels to find, and whether each is found at the threshold."""
        tables, is_found = [], []
        for matcher, outcome in zip(self.matchers, self.outcomes, strict=True):
            kept = np.append(matcher.detections.score >= self.threshold, False)
            wanted = outcome.wanted & ~matcher.labels.ignore
            tables.append(matcher.labels[wanted])
            is_found.append(kept[outcome.found_by[wanted]])
        return BoxTable.concat(tables), np.concatenate(is_found)

    def misses(self) -> BoxTable:
        labels, is_found = self.labels_found()
        return labels[~is_found]

    def false_alarms(self) -> BoxTable:
        """Detections at or above the threshold that found nothing, the most confident first."""
        pairs = zip(self.matchers, self.outcomes, strict=True)
        alarms = BoxTable.concat(
            [m.detections[o.false_alarm & (m.detections.score >= self.threshold)] for m, o in pairs]
        )
        return alarms[np.argsort(-alarms.score, kind="stable")]
