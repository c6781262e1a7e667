"""Drawing tracks so that tiny objects stay visible."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from ..structures import BoxTable
from .colours import colour_of
from .layout import Area, Layout, around
from .pictures import crop, window_on

Colour = tuple[int, int, int]  # BGR

_MIN_WIDTH = 640  # smaller frames are enlarged, so that the text is legible
_MAX_SIDES = 3840, 2160  # larger ones are shrunk to what players decode
_TRAIL_FRAMES = 30
_FADE_STEPS = 5
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_INSETS = 4
_INSET_SIDE = 1 / 5  # of the picture's shorter side
_LEAST_ZOOM = 1.9  # an inset that would magnify less is not drawn


def drawn_size(size: tuple[int, int]) -> tuple[int, int]:
    most = min(_MAX_SIDES[0] / max(size), _MAX_SIDES[1] / min(size))
    zoom = min(-(-_MIN_WIDTH // size[0]), 4, int(most) or most)
    return max(round(size[0] * zoom), 1), max(round(size[1] * zoom), 1)


class Painter:
    """Draws the frames of one video in turn: boxes, labels, fading trails and magnified insets.

    A track keeps its colour. Boxes without a track are coloured by class.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self._past: deque[dict[int, list[int]]] = deque(maxlen=_TRAIL_FRAMES)  # id: centre
        self._insets: dict[int, Area] = {}  # by id; they stay put for as long as they can
        self._shape: tuple[int, ...] = ()

    def __call__(self, frame: np.ndarray, detections: BoxTable) -> np.ndarray:
        """A copy of `frame`, of `drawn_size`, with each box drawn just outside its object."""
        if frame.shape != self._shape:
            self._past.clear()
            self._shape, self._insets = frame.shape, {}
        width, height = drawn_size((frame.shape[1], frame.shape[0]))
        zoom, pen = width / frame.shape[1], max(width // 1280, 1)
        method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
        image = cv2.resize(frame, (width, height), interpolation=method)

        found = detections.best_first()
        boxes = (found.xyxy * zoom + 2 * pen * np.array([-1, -1, 1, 1])).round().astype(int)
        tracks, class_ids = found.track.tolist(), found.class_id.tolist()
        keys = np.where(found.track >= 0, found.track, found.class_id + 1).tolist()
        colours = [colour_of(key)[::-1] for key in keys]
        self._draw_trails(image, boxes, tracks, colours, pen)
        layout = Layout(width, height)
        for box, colour in zip(boxes.tolist(), colours, strict=True):
            cv2.rectangle(image, box[:2], box[2:], colour, pen)
            layout.take(box)
        self._draw_insets(image, frame, found, colours, layout, pen)
        rows = zip(boxes.tolist(), colours, class_ids, tracks, found.score, strict=True)
        for box, colour, class_id, track, score in rows:
            number = f"#{track} " * (track >= 0)
            texts = (
                f"{number}{self.classes[class_id]} {score:.0%}",
                number.strip() or f"{score:.0%}",
            )
            _draw_label(image, box, texts, colour, layout, pen)
        return image

    def _draw_trails(
        self,
        image: np.ndarray,
        boxes: np.ndarray,
        tracks: list[int],
        colours: list[Colour],
        pen: int,
    ) -> None:
        centres = ((boxes[:, :2] + boxes[:, 2:]) // 2).tolist()
        self._past.append({t: c for t, c in zip(tracks, centres, strict=True) if t >= 0})
        # A trail would hide a tiny object, so what is in the boxes is put back afterwards.
        insides = [image[y1:y2, x1:x2] for x1, y1, x2, y2 in boxes.clip(0).tolist()]
        bare = [inside.copy() for inside in insides]
        for track, colour in zip(tracks, colours, strict=True):
            _draw_trail(image, [past[track] for past in self._past if track in past], colour, pen)
        for inside, pixels in zip(insides, bare, strict=True):
            inside[...] = pixels

    def _draw_insets(
        self,
        image: np.ndarray,
        frame: np.ndarray,
        found: BoxTable,
        colours: list[Colour],
        layout: Layout,
        pen: int,
    ) -> None:
        """Along the right edge or else the left, for the best few of the tiny objects."""
        size, zoom = int(_INSET_SIDE * min(image.shape[:2])), image.shape[1] / frame.shape[1]
        places = [
            (x, y, x + size, y + size)
            for x in (layout.width - size - 6, 6)
            for y in range(6, 6 + _INSETS * (size + 6), size + 6)
        ]
        before, self._insets, drawn = self._insets, {}, 0
        tracks = found.track.tolist()
        for row in sorted(range(len(found)), key=lambda row: tracks[row] not in before):
            if drawn == _INSETS:
                break
            window = window_on(found.xywh[row], int(size / zoom / 4) + 1)
            if size < _LEAST_ZOOM * zoom * window[2]:
                continue
            kept = [before[tracks[row]]] if tracks[row] in before else []
            if not (area := layout.take_first_free([*kept, *places])):
                break
            left, top, right, bottom = area
            image[top:bottom, left:right], drawn = crop(frame, window, size), drawn + 1
            cv2.rectangle(image, (left, top), (right - 1, bottom - 1), colours[row], pen)
            if tracks[row] >= 0:
                self._insets[tracks[row]] = area
                _write(image, f"#{tracks[row]}", left, top, colours[row], pen)


def _draw_label(
    image: np.ndarray, box: Area, texts: Sequence[str], colour: Colour, layout: Layout, pen: int
) -> None:
    """The first of `texts` for which there is room. In a crowd there may be none."""
    for text in texts:
        if area := layout.take_first_free(around(box, *_text_size(text, pen))):
            _write(image, text, area[0], area[1], colour, pen)
            return


def _text_size(text: str, pen: int) -> tuple[int, int]:
    return cv2.getTextSize(text, _FONT, 0.36 * pen, pen)[0][0] + 4 * pen, 13 * pen


def _write(image: np.ndarray, text: str, left: int, top: int, colour: Colour, pen: int) -> None:
    """On a darkened patch, which keeps it legible against the sky."""
    width, height = _text_size(text, pen)
    patch = image[top : top + height, left : left + width]
    patch //= 4
    pale = [(value + 255) // 2 for value in colour]  # blue would not show on it
    cv2.putText(patch, text, (2 * pen, 10 * pen), _FONT, 0.36 * pen, pale, pen, cv2.LINE_AA)


def _draw_trail(image: np.ndarray, points: list[list[int]], colour: Colour, pen: int) -> None:
    """A line through `points`, oldest first, in stretches that are ever more transparent."""
    stretch = _TRAIL_FRAMES // _FADE_STEPS
    for age, end in enumerate(range(len(points), 1, -stretch)):
        line = np.array(points[max(end - stretch - 1, 0) : end], np.int32)
        # Only the patch around a stretch is blended; a whole frame would take far longer.
        left, top = corner = (line.min(axis=0) - pen).clip(0)
        right, bottom = (line.max(axis=0) + pen + 1).clip(0)
        if (patch := image[top:bottom, left:right]).size:
            inked = cv2.polylines(patch.copy(), [line - corner], False, colour, pen, cv2.LINE_AA)
            patch[...] = cv2.addWeighted(patch, age / _FADE_STEPS, inked, 1 - age / _FADE_STEPS, 0)
