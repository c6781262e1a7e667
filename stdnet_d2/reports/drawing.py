"""Drawing detections so that tiny objects stay visible."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from ..structures import BoxTable

Color = tuple[int, int, int]  # BGR

_COLORS = ((0, 255, 255), (255, 255, 0), (255, 0, 255), (0, 160, 255), (0, 255, 0), (255, 160, 80))
_MIN_WIDTH = 640  # smaller frames are enlarged, so that the text is legible
_MAX_HEIGHT = 4096  # but not past what players decode
_TRAIL_FRAMES = 30
_FADE_STEPS = 5


def drawn_size(size: tuple[int, int]) -> tuple[int, int]:
    zoom = min(-(-_MIN_WIDTH // size[0]), 4, max(_MAX_HEIGHT // size[1], 1))
    return size[0] * zoom, size[1] * zoom


class Painter:
    """Draws the frames of one video in turn: boxes, track ids, and trails that fade with age."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self._past: deque[dict[int, list[int]]] = deque(maxlen=_TRAIL_FRAMES)  # id: centre
        self._shape: tuple[int, ...] = ()

    def __call__(self, frame: np.ndarray, detections: BoxTable) -> np.ndarray:
        """A copy of `frame`, of `drawn_size`, with each box drawn just outside its object."""
        if frame.shape != self._shape:
            self._past.clear()
            self._shape = frame.shape
        height, width = frame.shape[:2]
        image = cv2.resize(frame, drawn_size((width, height)))
        pen = max(image.shape[1] // 1280, 1)
        boxes = detections.xyxy * (image.shape[1] / width) + 2 * pen * np.array([-1, -1, 1, 1])
        boxes = boxes.round().astype(int)
        tracks, class_ids = detections.track.tolist(), detections.class_id.tolist()
        colors = [_COLORS[class_id % len(_COLORS)] for class_id in class_ids]

        centres = ((boxes[:, :2] + boxes[:, 2:]) // 2).tolist()
        self._past.append({t: c for t, c in zip(tracks, centres, strict=True) if t >= 0})
        # A trail would hide a tiny object, so what is in the boxes is put back afterwards.
        insides = [image[y1:y2, x1:x2] for x1, y1, x2, y2 in boxes.clip(0).tolist()]
        bare = [inside.copy() for inside in insides]
        for track, color in zip(tracks, colors, strict=True):
            _draw_trail(image, [past[track] for past in self._past if track in past], color, pen)
        for inside, pixels in zip(insides, bare, strict=True):
            inside[...] = pixels

        rows = zip(boxes.tolist(), colors, class_ids, tracks, detections.score, strict=True)
        for box, color, class_id, track, score in rows:
            name = self.classes[class_id] + (f" #{track}" if track >= 0 else "")
            _draw_box(image, box, f"{name} {score:.0%}", color, pen)
        return image


def _draw_box(image: np.ndarray, box: list[int], text: str, color: Color, pen: int) -> None:
    left, top, right, bottom = box
    cv2.rectangle(image, (left, top), (right, bottom), color, pen)
    at = left, top - 3 * pen if top > 14 * pen else bottom + 12 * pen
    cv2.putText(image, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.36 * pen, color, pen, cv2.LINE_AA)


def _draw_trail(image: np.ndarray, points: list[list[int]], color: Color, pen: int) -> None:
    """A line through `points`, oldest first, in stretches that are ever more transparent."""
    stretch = _TRAIL_FRAMES // _FADE_STEPS
    for age, end in enumerate(range(len(points), 1, -stretch)):
        line = np.array(points[max(end - stretch - 1, 0) : end], np.int32)
        # Only the patch around a stretch is blended; a whole frame would take far longer.
        left, top = corner = (line.min(axis=0) - pen).clip(0)
        right, bottom = (line.max(axis=0) + pen + 1).clip(0)
        if (patch := image[top:bottom, left:right]).size:
            inked = cv2.polylines(patch.copy(), [line - corner], False, color, pen, cv2.LINE_AA)
            patch[...] = cv2.addWeighted(patch, age / _FADE_STEPS, inked, 1 - age / _FADE_STEPS, 0)
