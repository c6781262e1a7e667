"""What each stage of the pipeline hands to the next."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..linking import FrameDetections
from ..naming.blobs import blobs_in
from ..structures import BoxTable


class Frame(NamedTuple):
    """What is known of a frame apart from its objects. All is in the source's own pixels."""

    number: int
    size: tuple[int, int]  # width, height
    image: np.ndarray | None = None  # only for a caller who wants it back
    camera: np.ndarray | None = None  # (2, 3) from the previous frame's pixels to this one's
    cut: bool = False
    pixels: np.ndarray | None = None  # only for a namer, until the boxes are measured


class Found(NamedTuple):
    frame: Frame
    detections: FrameDetections
    correlation: np.ndarray | None = None  # ρ between the previous frame's regions and this one's
    blobs: np.ndarray | None = None  # what a namer needs of each box

    def measured(self) -> "Found":
        """With blobs in place of the frame's pixels, if it has those."""
        if self.frame.pixels is None:
            return self
        blobs = blobs_in(self.frame.pixels, self.detections.boxes)
        return self._replace(frame=self.frame._replace(pixels=None), blobs=blobs)


class Prepared(NamedTuple):
    """A frame at the model's scale. Its pixels are made by the thread that needs them."""

    frame: Frame
    size: tuple[int, int]
    # Gives (H, W, C) uint8. Planes are padded past `size`, and come in squares of a given side.
    make_pixels: Callable[..., np.ndarray]

    def found(self, detections: FrameDetections) -> Found:
        """With the boxes brought back to the source's pixels."""
        if self.size != self.frame.size:
            to_source = np.divide(self.frame.size * 2, self.size * 2, dtype=np.float32)
            detections = detections._replace(boxes=detections.boxes * to_source)
        return Found(self.frame, detections).measured()


class FrameResult(NamedTuple):
    index: int  # type: ignore[assignment]
    image: np.ndarray | None
    boxes: BoxTable  # best first, rounded as in result files
    size: tuple[int, int]


class Detector(Protocol):
    def __call__(self, inputs: Iterator[Prepared], live: bool) -> Iterator[Found]:
        """One video's detections, in order. With `live`, it takes one input for each result."""
