"""Linking a whole video's saved detections."""

from dataclasses import replace

import numpy as np

from ..data.records import BoxTable
from .tubelets import FrameDetections, History, TubeletLinker

_GAPS_THAT_SHOW_A_STRIDE = 4


def link_table(detections: BoxTable, linker: TubeletLinker) -> BoxTable:
    """The same rows with the scores that the linker gives them, frame by frame."""
    boxes, scores, classes = detections.xyxy, detections.score, detections.class_id
    nothing = FrameDetections(boxes[:0], scores[:0], classes[:0])
    rescored = scores.copy()
    # A detector that ran on every nth frame left no empty frames between them.
    gaps = np.diff(np.unique(detections.frame))
    stride = int(np.gcd.reduce(gaps)) if len(gaps) >= _GAPS_THAT_SHOW_A_STRIDE else 1
    history, previous = History(), -1
    for frame, rows in detections.rows_by_frame():
        for _ in range(min((frame - previous - 1) // stride, linker.length)):
            _, history = linker.step(nothing, history)
        current = FrameDetections(boxes[rows], scores[rows], classes[rows])
        rescored[rows], history = linker.step(current, history)
        previous = frame
    return replace(detections, score=rescored)
