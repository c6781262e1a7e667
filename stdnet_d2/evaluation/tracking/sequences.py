"""A pool's labelled and found tracks, one sequence for each video and class."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...boxes import iou, share_inside
from ...structures import ANY_CLASS, BoxTable
from ..pooling import Pool

Similarity = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of boxes, which broadcast
ROUNDING = float(np.finfo(float).eps)  # a pair this far under a threshold still reaches it
SAME_OBJECT = 0.5 - ROUNDING  # IoU


class Frame(NamedTuple):
    label_rows: np.ndarray
    found_rows: np.ndarray
    similarity: np.ndarray  # (labels, found)


class Sequence(NamedTuple):
    labels: BoxTable
    found: BoxTable
    label_ids: np.ndarray  # each row's track, renumbered from 0
    found_ids: np.ndarray

    def frames(self, similarity: Similarity) -> Iterator[Frame]:
        """Those that hold both labels and found boxes."""
        return _shared_frames(self.labels, self.found, similarity)

    def repeats_an_id(self) -> bool:
        return any(
            len(np.unique(boxes.frame * len(ids) + ids)) < len(ids)
            for boxes, ids in ((self.labels, self.label_ids), (self.found, self.found_ids))
        )


def sequences_of(pool: Pool) -> list[Sequence]:
    """Empty unless every object has an id, and so has some detection."""
    found = pool.detections[pool.detections.track >= 0]
    label_ids = pool.labels.track[~pool.labels.ignore]
    if not len(found) or not len(label_ids) or label_ids.min() < 0:
        return []
    labels = pool.labels
    if (found.class_id == ANY_CLASS).any():  # a track without a name may be any object
        found = replace(found, class_id=np.zeros_like(found.class_id))
        labels = replace(labels, class_id=np.minimum(labels.class_id, 0))
    sequences = []
    videos = zip(_by_video(pool, labels), _by_video(pool, found), strict=True)
    for all_labels, all_found in videos:
        for class_id in np.union1d(all_labels.class_id[~all_labels.ignore], all_found.class_id):
            labels = all_labels[np.isin(all_labels.class_id, (class_id, ANY_CLASS))]
            objects, regions = labels[~labels.ignore], labels[labels.ignore]
            kept = _unshielded(all_found[all_found.class_id == class_id], objects, regions)
            ids = (np.unique(boxes.track, return_inverse=True)[1] for boxes in (objects, kept))
            sequences.append(Sequence(objects, kept, *ids))
    return sequences


def _by_video(pool: Pool, boxes: BoxTable) -> Iterator[BoxTable]:
    order = np.argsort(boxes.frame, kind="stable")
    starts = np.searchsorted(boxes.frame[order], pool.first_frames[1:])
    return (boxes[rows] for rows in np.split(order, starts))


def _unshielded(found: BoxTable, objects: BoxTable, regions: BoxTable) -> BoxTable:
    """Without the boxes that lie mostly in a region to ignore, and on no object."""
    shielded = np.zeros(len(found), bool)
    for rows, _, share in _shared_frames(found, regions, share_inside):
        shielded[rows] = share.max(axis=1) >= 0.5
    doubted = np.flatnonzero(shielded)
    for rows, _, overlap in _shared_frames(found[doubted], objects, iou):
        shielded[doubted[rows]] = overlap.max(axis=1) < SAME_OBJECT
    return found[~shielded]


def _shared_frames(a: BoxTable, b: BoxTable, similarity: Similarity) -> Iterator[Frame]:
    rows_of_b = dict(b.rows_by_frame())
    for frame, rows in a.rows_by_frame():
        if (others := rows_of_b.get(frame)) is not None:
            yield Frame(rows, others, similarity(a.xywh[rows, None], b.xywh[others]))
