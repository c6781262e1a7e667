"""Finding the pairs of a detection and a label that could match, over all frames at once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..boxes import centres, iou, share_inside
from ..structures import BoxTable

PAIRS_AT_ONCE = 1 << 16  # keeps the working arrays in cache, and memory flat on crowded frames
COLUMNS = 1 << 14  # left edges beyond this share one sort key, which only costs time
MIN_REACH = 4  # px: how far a detection's centre may lie from even the smallest label's

RowPairs = Iterator[tuple[np.ndarray, np.ndarray]]


class Overlaps(NamedTuple):
    detection: np.ndarray  # (P,) row numbers
    label: np.ndarray
    # Higher is better: the IoU, or minus the distance of the centres. With an ignored label, it is
    # the share of the detection that lies inside.
    fit: np.ndarray


def find_overlaps(detections: BoxTable, labels: BoxTable, min_iou: float) -> Overlaps:
    """Every pair in one frame that reaches `min_iou`, which is positive."""
    objects = np.flatnonzero(~labels.ignore)
    # The shared width is at least min_iou of either box's width. One pixel absorbs rounding.
    left, width = detections.xywh[:, 0], detections.xywh[:, 2]
    lowest = _key(detections.frame, left - width * (1 / min_iou - 1) - 1)
    highest = _key(detections.frame, left + width * (1 - min_iou) + 1)
    keys = _key(labels.frame[objects], labels.xywh[objects, 0])
    found = []
    for detection, position in _rows_between(lowest, highest, keys):
        label = objects[position]
        fit = iou(detections.xywh.take(detection, 0), labels.xywh.take(label, 0))
        found.append(_kept(fit >= min_iou, detection, label, fit))
    return _joined([*found, *_inside_ignored(detections, labels, min_iou)])


def find_near_centres(detections: BoxTable, labels: BoxTable) -> Overlaps:
    """Every pair in one frame whose centres lie within half the label's side, or MIN_REACH."""
    objects = np.flatnonzero(~labels.ignore)
    found_at, labelled_at = centres(detections.xywh), centres(labels.xywh)
    reach = np.maximum(np.sqrt(labels.area) / 2, MIN_REACH)
    lowest = _key(labels.frame, labelled_at[:, 0] - reach - 1)[objects]
    highest = _key(labels.frame, labelled_at[:, 0] + reach + 1)[objects]
    keys = _key(detections.frame, found_at[:, 0])
    found = []
    for position, detection in _rows_between(lowest, highest, keys):
        label = objects[position]
        distance = np.hypot(*(found_at.take(detection, 0) - labelled_at.take(label, 0)).T)
        found.append(_kept(distance <= reach[label], detection, label, -distance))
    return _joined([*found, *_inside_ignored(detections, labels, 0.5)])


def rows_sharing_a_frame(frames: np.ndarray, other_frames: np.ndarray) -> RowPairs:
    """Batches of all (i, j) with frames[i] == other_frames[j]."""
    return _rows_between(frames, frames, other_frames)


def _inside_ignored(detections: BoxTable, labels: BoxTable, min_share: float) -> Iterator[Overlaps]:
    ignored = np.flatnonzero(labels.ignore)
    for detection, position in rows_sharing_a_frame(detections.frame, labels.frame[ignored]):
        label = ignored[position]
        fit = share_inside(detections.xywh.take(detection, 0), labels.xywh.take(label, 0))
        yield _kept(fit >= min_share, detection, label, fit)


def _kept(rows: np.ndarray, *columns: np.ndarray) -> Overlaps:
    return Overlaps(*(column[rows] for column in columns))


def _joined(parts: Iterable[Overlaps]) -> Overlaps:
    """By detection, then from the best fit down; the later label wins a tie."""
    none = Overlaps(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    detection, label, fit = map(np.concatenate, zip(none, *parts, strict=True))
    return _kept(np.lexsort((-label, -fit, detection)), detection, label, fit)


def _key(frame: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Orders boxes by frame, then from the left, so that a search skips those far to the side."""
    return frame * COLUMNS + np.clip(x, 0, COLUMNS - 1).astype(np.int64)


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
