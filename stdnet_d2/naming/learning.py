"""A namer from labelled videos. It needs no detector, and labels need no track ids."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..linking.saved import track_table
from ..structures import BoxTable, Dataset, Video
from .blobs import BLOB, blobs_in
from .namer import Namer
from .traits import HOP, TRAITS, WINDOW, frames_apart, traits_of

_THINNINGS = 1, 2, 4  # each track is also shown as a slower camera would see it
_STRETCH = WINDOW * max(_THINNINGS)  # sightings that are decoded in one go
_MOST_MISSED = 0.25  # of a window's sightings
_LEAST_WINDOWS = 10  # of each class
_MOST_CLASSES = 64  # more would not fit in a config

logger = logging.getLogger(__name__)


def learn_namer(dataset: Dataset, most_frames: int) -> list[float]:
    """The numbers of MODEL.LINKING.NAMER, from up to so many frames; none if labels are too few."""
    if not 1 < len(dataset.classes) <= _MOST_CLASSES:
        return []
    traits, class_ids = examples_in(dataset, most_frames)
    counts = np.bincount(class_ids, minlength=len(dataset.classes))
    if counts.min() < _LEAST_WINDOWS:
        logger.info(
            "Tracks will be named by the detector alone: too little of %s is labelled in a row",
            dataset.classes[counts.argmin()],
        )
        return []
    return Namer.fitted(traits, class_ids).as_numbers()


def examples_in(dataset: Dataset, most_frames: int) -> tuple[np.ndarray, np.ndarray]:
    """The traits of labelled windows, and their classes."""
    traits, class_ids = [np.zeros((0, TRAITS))], [np.zeros(0, np.int64)]
    for video, stretches in _chosen_stretches(dataset, most_frames).items():
        assert video.frames is not None
        fps, labels = video.frames.fps, BoxTable.concat([_tracked(part) for part in stretches])
        if windows := list(_windows(labels, frames_apart(fps))):
            rows = np.array(windows)
            traits.append(traits_of(_blobs(video, labels)[rows], labels.frame[rows], fps))
            class_ids.append(labels.class_id[rows[:, 0]])
    return np.concatenate(traits), np.concatenate(class_ids)


def _chosen_stretches(dataset: Dataset, most_frames: int) -> dict[Video, list[BoxTable]]:
    """At random, but taking the classes in turn, so that a rare one is not left out."""
    stretches = [(video, part) for video in dataset.videos for part in _stretches(video)]
    taken: Counter[int] = Counter()
    turns = {}
    for i in np.random.default_rng(0).permutation(len(stretches)).tolist():
        classes = set(stretches[i][1].class_id.tolist())
        turns[i] = min(taken[class_id] for class_id in classes)
        taken.update(classes)
    chosen = defaultdict(list)
    for video, part in (stretches[i] for i in sorted(turns, key=turns.__getitem__)):
        if (most_frames := most_frames - len(np.unique(part.frame))) < 0:
            break
        chosen[video].append(part)
    return chosen


def _stretches(video: Video) -> Iterator[BoxTable]:
    labels = video.labels
    labels = labels[~labels.ignore & (labels.class_id >= 0) & (labels.xywh[:, 2:] > 0).all(axis=1)]
    if video.frames is None or len(np.unique(labels.frame)) < WINDOW:
        return
    apart = frames_apart(video.frames.fps)
    labels = labels[(labels.frame % apart == 0) & np.isin(labels.frame, video.frames.indices)]
    place = labels.frame // (apart * _STRETCH)
    for part in (labels[place == each] for each in np.unique(place)):
        if len(np.unique(part.frame)) >= WINDOW:
            yield part


def _tracked(labels: BoxTable) -> BoxTable:
    if (labels.track >= 0).all():
        return labels
    first = labels.frame.min()  # the linker would walk through all frames before it
    tracked = track_table(replace(labels, frame=labels.frame - first), threshold=0.5)
    return replace(tracked, frame=tracked.frame + first)[tracked.track >= 0]


def _windows(labels: BoxTable, apart: int) -> Iterator[np.ndarray]:
    """The rows of each. None leaves its stretch, beyond which an id may be another object's."""
    keys = np.c_[labels.frame // (apart * _STRETCH), labels.track, labels.class_id]
    order = np.lexsort((labels.frame, *keys.T))
    for track in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1):
        for thinning in _THINNINGS:
            rows, longest = track[::thinning], WINDOW * thinning * apart * (1 + _MOST_MISSED)
            for start in range(0, len(rows) - WINDOW + 1, HOP):
                steps = np.diff(labels.frame[rows[start : start + WINDOW]])
                if steps.min() > 0 and steps.sum() <= longest:
                    yield rows[start : start + WINDOW]


def _blobs(video: Video, labels: BoxTable) -> np.ndarray:
    assert video.frames is not None
    blobs, boxes, rows = np.zeros(len(labels), BLOB), labels.xyxy, dict(labels.rows_by_frame())
    for frame, image in video.frames.read(list(rows)):
        blobs[rows[frame]] = blobs_in(image, boxes[rows[frame]])
    return blobs
