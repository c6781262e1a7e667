"""Linking a whole video's saved detections."""

from dataclasses import replace

from ..data.records import BoxTable
from .tubelets import FrameDetections, History, TubeletLinker


def link_table(detections: BoxTable, linker: TubeletLinker) -> BoxTable:
    """The same rows with the scores that the linker gives them, frame by frame."""
    boxes, scores, classes = detections.xyxy, detections.score, detections.class_id
    nothing = FrameDetections(boxes[:0], scores[:0], classes[:0])
    rescored = scores.copy()
    history, previous = History(), -1
    for frame, rows in detections.rows_by_frame():
        for _ in range(min(frame - previous - 1, linker.length)):
            _, history = linker.step(nothing, history)
        current = FrameDetections(boxes[rows], scores[rows], classes[rows])
        rescored[rows], history = linker.step(current, history)
        previous = frame
    return replace(detections, score=rescored)
