"""Drawing detections so that tiny objects stay visible."""

from collections.abc import Sequence

import cv2
import numpy as np

from .data.records import BoxTable

_COLORS = ((0, 255, 255), (255, 255, 0), (255, 0, 255), (0, 160, 255), (0, 255, 0), (255, 160, 80))
_MIN_WIDTH = 640  # smaller frames are enlarged, so that the text is legible


def drawn_size(size: tuple[int, int]) -> tuple[int, int]:
    zoom = min(-(-_MIN_WIDTH // size[0]), 4)
    return size[0] * zoom, size[1] * zoom


def draw_detections(frame: np.ndarray, detections: BoxTable, classes: Sequence[str]) -> np.ndarray:
    """A copy of `frame`, of `drawn_size`, with each box drawn just outside its object."""
    height, width = frame.shape[:2]
    image = cv2.resize(frame, drawn_size((width, height)))
    pen = max(image.shape[1] // 1280, 1)
    boxes = detections.xyxy * (image.shape[1] / width) + 2 * pen * np.array([-1, -1, 1, 1])
    rows = zip(
        boxes.round().astype(int).tolist(), detections.class_id, detections.score, strict=True
    )
    for (left, top, right, bottom), class_id, score in rows:
        color = _COLORS[class_id % len(_COLORS)]
        cv2.rectangle(image, (left, top), (right, bottom), color, pen)
        at = left, top - 3 * pen if top > 14 * pen else bottom + 12 * pen
        text = f"{classes[class_id]} {score:.0%}"
        cv2.putText(image, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.36 * pen, color, pen, cv2.LINE_AA)
    return image
