"""What each stage of the pipeline hands to the next."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..linking import FrameDetections
from ..structures import BoxTable


class Frame(NamedTuple):
    """What is known of a frame apart from its objects. All is in the source's own pixels."""

    number: int
    size: tuple[int, int]  # width, height
    image: np.ndarray | None = None  # only for a caller who wants it back
    camera: np.ndarray | None = None  # (2, 3) from the previous frame's pixels to this one's
    cut: bool = False


class Prepared(NamedTuple):
    frame: Frame
    pixels: np.ndarray  # (H, W, C) uint8, at the scale and with the channels that the model takes
    size: tuple[int, int]  # the frame's width and height in `pixels`, which may be padded


class Found(NamedTuple):
    frame: Frame
    detections: FrameDetections
    correlation: np.ndarray | None = None  # ρ between the previous frame's regions and this one's


class FrameResult(NamedTuple):
    index: int  # type: ignore[assignment]
    image: np.ndarray | None
    boxes: BoxTable  # best first, rounded as in result files
    size: tuple[int, int]


class Detector(Protocol):
    def __call__(self, inputs: Iterator[Prepared], live: bool) -> Iterator[Found]:
        """One video's detections, in order. With `live`, it takes one input for each result."""
