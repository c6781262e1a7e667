"""Greedy matching of detections to labels, as all three protocols define it.

In order of score, each detection takes the free label that it overlaps most, the later one on a
tie. It falls back on labels outside the size bin and on ignored ones; the latter never fill up.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..structures import ANY_CLASS, XS_AREA
from .overlaps import Overlaps, find_near_centres, find_overlaps
from .pooling import Pool

AreaRange = tuple[float, float]  # px², both ends included, as in COCO
ALL_SIZES = (-math.inf, math.inf)
SIZE_BINS = {"xs": (0, XS_AREA), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, math.inf)}


class Outcome(NamedTuple):
    """Masks over a matcher's rows. A detection in neither mask does not count at all."""

    hit: np.ndarray  # detections that found a label
    false_alarm: np.ndarray  # detections that found nothing
    wanted: np.ndarray  # labels in recall's denominator
    found_by: np.ndarray  # for each label, the row of its hit, or -1

    @property
    def ranked_hits(self) -> np.ndarray:
        return self.hit[self.hit | self.false_alarm]

    @property
    def label_count(self) -> int:
        return int(np.count_nonzero(self.wanted))


class ClassMatcher:
    """One class of a pool. Overlaps are found once, and serve every threshold, size and cap."""

    def __init__(self, pool: Pool, class_id: int) -> None:
        self.protocol = protocol = pool.protocol
        self.name = pool.dataset.classes[class_id]
        self.labels = labels = pool.labels[np.isin(pool.labels.class_id, (class_id, ANY_CLASS))]
        self.countable = ~labels.ignore | protocol.counts_ignored_labels
        videos = len(np.unique(pool.video_of(labels.frame)))
        self.weight = videos if protocol.weighs_classes_by_videos else 1

        found = pool.detections
        if (unclear := found.class_id == ANY_CLASS).any():  # a guess at each class, equally likely
            found = replace(
                found, score=found.score / np.where(unclear, len(pool.dataset.classes), 1)
            )
        rows = np.flatnonzero(unclear | (found.class_id == class_id))
        rows = rows[np.argsort(found.frame[rows], kind="stable")]
        ranking = np.argsort(-found.score[rows], kind="stable")
        if protocol.caps_in_file_order:
            self.place = _place_in_frame(found.frame[rows])[ranking]
        else:
            self.place = _place_in_frame(found.frame[rows[ranking]])
        if protocol.caps:
            cap = protocol.caps[-1]
            if protocol.cap_grows_with_crowds:
                crowd = np.unique(labels.frame[~labels.ignore], return_counts=True)[1]
                cap = max(cap, 2 * int(crowd.max(initial=0)))
            within_cap = self.place < cap
            ranking, self.place = ranking[within_cap], self.place[within_cap]
        self.detections = found[rows[ranking]]  # best score first

    @cached_property
    def overlaps(self) -> Overlaps:
        return find_overlaps(self.detections, self.labels, min(0.5, *self.protocol.ious))

    def match(
        self, ious: Sequence[float], sizes: AreaRange = ALL_SIZES, cap: float = math.inf
    ) -> list[Outcome]:
        """The outcome at each IoU threshold, none below 0.5."""
        return self._match(self.overlaps, ious, sizes, cap)

    def match_centres(self, sizes: AreaRange = ALL_SIZES) -> Outcome:
        """The outcome when a detection takes the nearest label whose centre is within reach."""
        near = find_near_centres(self.detections, self.labels)
        return self._match(near, [-math.inf], sizes, math.inf)[0]

    def _match(
        self, candidates: Overlaps, thresholds: Sequence[float], sizes: AreaRange, cap: float
    ) -> list[Outcome]:
        wanted = self.countable & _within(self.labels.area, sizes)
        findable = wanted & ~self.labels.ignore
        admitted = self.place < cap
        accountable = admitted & _within(self.detections.area, sizes)

        detection, label, fit = candidates
        pairs = np.argsort(2 * detection + ~findable[label], kind="stable")
        pairs = pairs[admitted[detection[pairs]]]
        detection, label, fit = detection[pairs], label[pairs], fit[pairs]

        outcomes = []
        for threshold in thresholds:
            close = fit >= threshold
            takers, taken = _take_in_turn(detection[close], label[close], self.labels.ignore)
            false_alarm = accountable.copy()
            false_alarm[takers] = False
            is_hit = findable[taken]
            hit, found_by = np.zeros_like(admitted), np.full(len(wanted), -1)
            hit[takers[is_hit]] = True
            found_by[taken[is_hit]] = takers[is_hit]
            outcomes.append(Outcome(hit, false_alarm, wanted, found_by))
        return outcomes


def class_matchers(pool: Pool) -> list[ClassMatcher]:
    return [ClassMatcher(pool, class_id) for class_id in range(len(pool.dataset.classes))]


def _take_in_turn(
    detection: np.ndarray, label: np.ndarray, never_full: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The matched pairs among candidates that are sorted by detection, then by preference.

    A detection's first choice is final once no earlier detection could still take it. Each round
    settles all such choices together, so ordinary data needs a handful of rounds and no loop over
    boxes.
    """
    takers, taken = [detection[:0]], [label[:0]]
    full = np.zeros_like(never_full)
    earliest = np.empty(len(never_full), detection.dtype)
    while len(detection):
        earliest[label] = detection[-1]
        np.minimum.at(earliest, label, detection)
        firsts = np.flatnonzero(np.diff(detection, prepend=-1))
        chooser, choice = detection[firsts], label[firsts]
        final = (earliest[choice] == chooser) | never_full[choice]
        takers.append(chooser[final])
        taken.append(choice[final])
        full[taken[-1]] = ~never_full[taken[-1]]
        still_open = np.repeat(~final, np.diff(firsts, append=len(label))) & ~full[label]
        detection, label = detection[still_open], label[still_open]
    return np.concatenate(takers), np.concatenate(taken)


def _place_in_frame(frames: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows share its frame."""
    order = np.argsort(frames, kind="stable")
    in_order = frames[order]
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(in_order, in_order)
    return place


def _within(area: np.ndarray, sizes: AreaRange) -> np.ndarray:
    return (area >= sizes[0]) & (area <= sizes[1])
