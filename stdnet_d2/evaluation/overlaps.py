"""Finding the pairs of a detection and a label that overlap, over all frames at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..structures import BoxTable

PAIRS_AT_ONCE = 1 << 16  # keeps the working arrays in cache, and memory flat on crowded frames
COLUMNS = 1 << 14  # left edges beyond this share one sort key, which only costs time

RowPairs = Iterator[tuple[np.ndarray, np.ndarray]]


class Overlaps(NamedTuple):
    detection: np.ndarray  # (P,) row numbers
    label: np.ndarray
    iou: np.ndarray  # with an ignored label: the intersection over the detection's own area


def find_overlaps(detections: BoxTable, labels: BoxTable, min_iou: float) -> Overlaps:
    """Every pair in one frame that reaches `min_iou`, which is positive."""
    objects, crowds = np.flatnonzero(~labels.ignore), np.flatnonzero(labels.ignore)
    found = [(objects[:0], objects[:0], np.zeros(0))]
    for subset, is_crowd, pairs in (
        (objects, False, _rows_in_reach(detections, labels[objects], min_iou)),
        (crowds, True, rows_sharing_a_frame(detections.frame, labels.frame[crowds])),
    ):
        for detection, position in pairs:
            label = subset[position]
            iou = _iou(detections.xywh.take(detection, 0), labels.xywh.take(label, 0), is_crowd)
            enough = iou >= min_iou
            found.append((detection[enough], label[enough], iou[enough]))
    return Overlaps(*map(np.concatenate, zip(*found, strict=True)))


def rows_sharing_a_frame(frames: np.ndarray, other_frames: np.ndarray) -> RowPairs:
    """Batches of all (i, j) with frames[i] == other_frames[j]."""
    return _rows_between(frames, frames, other_frames)


def _rows_in_reach(detections: BoxTable, labels: BoxTable, min_iou: float) -> RowPairs:
    """Skips the labels that start too far left or right of a detection: most, for small boxes."""

    def key(frame: np.ndarray, x: np.ndarray) -> np.ndarray:
        return frame * COLUMNS + np.clip(x, 0, COLUMNS - 1).astype(np.int64)

    # The shared width is at least min_iou of either box's width. One pixel absorbs rounding.
    left, width = detections.xywh[:, 0], detections.xywh[:, 2]
    lowest = key(detections.frame, left - width * (1 / min_iou - 1) - 1)
    highest = key(detections.frame, left + width * (1 - min_iou) + 1)
    return _rows_between(lowest, highest, key(labels.frame, labels.xywh[:, 0]))


def _rows_between(lowest: np.ndarray, highest: np.ndarray, keys: np.ndarray) -> RowPairs:
    """Batches of all (i, j) with lowest[i] <= keys[j] <= highest[i]."""
    order = np.argsort(keys)
    keys = keys[order]
    first = np.searchsorted(keys, lowest, "left")
    counts = np.searchsorted(keys, highest, "right") - first
    ends = np.cumsum(counts)
    starts = ends - counts
    cuts = np.searchsorted(ends, np.arange(PAIRS_AT_ONCE, counts.sum(), PAIRS_AT_ONCE))
    for batch in np.split(np.arange(len(counts)), cuts):
        rows = np.repeat(batch, counts[batch])
        if len(rows):
            offsets = starts[rows[0]] + np.arange(len(rows)) - starts[rows]
            yield rows, order[first[rows] + offsets]


def _iou(detections: np.ndarray, labels: np.ndarray, is_crowd: bool) -> np.ndarray:
    # pycocotools' order of operations, so that a pair on a threshold falls on the same side.
    (x, y, w, h), (label_x, label_y, label_w, label_h) = detections.T, labels.T
    across = np.minimum(x + w, label_x + label_w) - np.maximum(x, label_x)
    down = np.minimum(y + h, label_y + label_h) - np.maximum(y, label_y)
    shared = np.maximum(across, 0) * np.maximum(down, 0)
    whole = w * h if is_crowd else w * h + label_w * label_h - shared
    return np.divide(shared, whole, out=np.zeros_like(shared), where=shared > 0)
