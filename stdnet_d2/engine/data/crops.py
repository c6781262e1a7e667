"""Cutting a training sample out of a frame, at native resolution."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ...data.motion import STILL
from ...modeling.lite import FAR_STEP
from ...structures import BoxTable

_MIN_VISIBLE = 0.6  # an object cut down to less of its area is ignored
_FAR_SIDE = (
    80  # in its far view the coarse branch answers for objects from this side, in native pixels
)
_FAR_FRACTIONS = 0.06, 0.5  # of the crops of a frame without such an object, and with one


class Sample(NamedTuple):
    images: list[np.ndarray]  # (H, W, C) BGR, then motion: the labelled frame, then its references
    boxes: np.ndarray  # (G, 4) x1, y1, x2, y2
    classes: np.ndarray  # (G,)
    ignored: np.ndarray  # (G', 4)
    scores: np.ndarray  # (G,) what a perfect box of each object should score
    distances: tuple[int, ...] = ()  # of the references, in frames
    source: str = ""  # for messages


@dataclass(frozen=True)
class Cropper:
    size: int = 0  # 0 keeps the whole frame
    object_fraction: float = 0.7
    flip: str = "horizontal"
    color_jitter: float = 0.0
    far_views: bool = False

    def __call__(
        self, images: list[np.ndarray], labels: BoxTable, rng: np.random.Generator
    ) -> Sample:
        """All images get the same window, flip and colour change. `labels` are the first one's."""
        frame_size = np.array(images[0].shape[1::-1])
        size = np.minimum(self.size, frame_size) if self.size else frame_size
        # The frame's own edge does not count as a cut: such objects are met at inference too.
        whole, ignore = labels.xyxy.clip(0, np.tile(frame_size, 2)), labels.ignore
        large, step = (labels.xywh[:, 2:].max(axis=1) >= _FAR_SIDE) & ~ignore, 1
        if self.far_views and rng.random() < _FAR_FRACTIONS[int(large.any())]:
            step, ignore = FAR_STEP, ~large
        window = np.minimum(size * step, frame_size)
        corner = self._place(whole[~ignore], frame_size, window, rng)
        (left, top), (right, bottom) = corner, corner + window
        levels = self._color_levels(images[0].shape[2], rng)
        # The lookup copies, so a waiting crop does not keep its whole frame in memory.
        images = [_recoloured(image[top:bottom:step, left:right:step], levels) for image in images]

        size = np.array(images[0].shape[1::-1])
        whole = (whole - np.tile(corner, 2)) / step
        boxes = whole.clip(0, np.tile(size, 2))
        if self.flip != "none" and rng.random() < 0.5:
            axis = int(self.flip == "vertical")
            images = [cv2.flip(image, 1 - axis) for image in images]
            boxes[:, [axis, axis + 2]] = size[axis] - boxes[:, [axis + 2, axis]]
        area = _area(boxes)
        usable = (area > 0) & (area >= _MIN_VISIBLE * _area(whole)) & ~ignore
        ignored = boxes[(area > 0) & ~usable]
        return Sample(images, boxes[usable], labels.class_id[usable], ignored, labels.score[usable])

    def _place(
        self,
        objects: np.ndarray,
        frame_size: np.ndarray,
        size: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        if len(objects) and rng.random() < self.object_fraction:
            box = objects[rng.integers(len(objects))]
            corner = (box[:2] + box[2:]) / 2 - rng.uniform(0.15, 0.85, 2) * size
        else:
            corner = rng.uniform(-size / 4, frame_size - size * 3 / 4)  # edges get their share
        return corner.clip(0, frame_size - size).round().astype(int)

    def _color_levels(self, channels: int, rng: np.random.Generator) -> np.ndarray:
        contrast, brightness = rng.uniform(-self.color_jitter, self.color_jitter, 2)
        # Brightness cancels in a difference between frames.
        middle = [128 * (1 + brightness / 2)] * 3 + [STILL] * (channels - 3)
        levels = (np.arange(256) - 128) * (1 + contrast) + np.array(middle)[:, None]
        return levels.clip(0, 255).round().astype(np.uint8)


def _recoloured(image: np.ndarray, levels: np.ndarray) -> np.ndarray:
    return cv2.merge([cv2.LUT(image[..., channel], table) for channel, table in enumerate(levels)])


def overlaid(sample: Sample, other: Sample, rng: np.random.Generator) -> Sample:
    """One scene added to another, so that objects meet clutter and neighbours they never had."""
    if other.images[0].shape != sample.images[0].shape:
        return sample
    weight = rng.uniform(0.6, 1.0)
    level = other.images[0][::4, ::4].mean((0, 1), dtype=np.float32)
    level[3:] = STILL
    images = [
        (image + weight * (layer - level)).clip(0, 255).round().astype(np.uint8)
        for image, layer in zip(sample.images, other.images, strict=True)
    ]
    labels = map(np.concatenate, zip(sample[1:5], other[1:5], strict=True))
    return Sample._make([images, *labels, sample.distances, f"{sample.source} + {other.source}"])


def shrunk(image: np.ndarray, max_side: int) -> np.ndarray:
    scale = max_side / max(image.shape[:2])
    if not 0 < scale < 1:
        return image
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(axis=1)
