"""Linking a whole video's saved detections."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..structures import BoxTable
from .detections import FrameDetections
from .tracks.filtering import MAX_MISSED
from .tracks.linker import TrackLinker
from .tracks.state import Tracks
from .tubelets.linker import History, TubeletLinker

_GAPS_THAT_SHOW_A_STRIDE = 4


def link_table(detections: BoxTable, linker: TubeletLinker) -> BoxTable:
    """The same rows with the scores that the linker gives them, frame by frame."""
    boxes, scores, classes = detections.xyxy, detections.score, detections.class_id
    rescored, history = scores.copy(), History()
    for _, rows in _frames(detections, linker.length):
        current = FrameDetections(boxes[rows], scores[rows], classes[rows])
        rescored[rows], history = linker.step(current, history)
    return replace(detections, score=rescored)


def track_table(
    detections: BoxTable, linker: TrackLinker, size: tuple[int, int] | None = None
) -> BoxTable:
    """The tracked boxes, up to the last frame with a detection: the video may end there.

    Rows that mark regions to ignore are passed on as they are.
    """
    tables, detections = [detections[detections.ignore]], detections[~detections.ignore]
    boxes, scores = detections.xyxy, detections.score
    # A file may number its classes in any way; the vote needs them dense.
    class_ids, classes = np.unique(detections.class_id, return_inverse=True)
    tracks = Tracks()
    for frame, rows in _frames(detections, MAX_MISSED + 1):
        current = FrameDetections(boxes[rows], scores[rows], classes[rows])
        (xywh, new_scores, new_classes, ids), tracks = linker.step(current, tracks, size=size)
        xywh[:, 2:] -= xywh[:, :2]
        tables.append(BoxTable.of(frame, xywh, class_ids[new_classes], new_scores, ids))
    return BoxTable.concat(tables)


def _frames(detections: BoxTable, memory: int) -> Iterator[tuple[int, np.ndarray]]:
    """Each frame and its rows. Of a gap, only the `memory` empty frames that clear a linker."""
    # A detector that ran on every nth frame left no empty frames between them.
    gaps = np.diff(np.unique(detections.frame))
    stride = int(np.gcd.reduce(gaps)) if len(gaps) >= _GAPS_THAT_SHOW_A_STRIDE else 1
    previous = -1
    for frame, rows in detections.rows_by_frame():
        for empty in range(min((frame - previous - 1) // stride, memory)):
            yield previous + (empty + 1) * stride, rows[:0]
        yield frame, rows
        previous = frame
