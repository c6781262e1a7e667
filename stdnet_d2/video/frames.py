"""The frames of one video, as BGR uint8 arrays numbered from 0."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from .decoding import ToBgr, image_pixels

NumberedFrames = Iterator[tuple[int, np.ndarray]]


class FrameSource(ABC):
    """The frames of one video. Nothing is opened, and no codec is imported, until it is needed."""

    path: Path

    @property
    @abstractmethod
    def indices(self) -> Sequence[int]:
        """The numbers of the frames that exist, rising. A missing image leaves a gap."""

    @abstractmethod
    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        """Yield (index, image) for the given rising indices, or for every frame."""

    @property
    def fps(self) -> float:
        return 30.0

    def seconds(self, index: int) -> float:
        """When a frame is shown, from the start."""
        return index / self.fps

    @property
    def pixel_aspect(self) -> Fraction:
        """A pixel's width over its height."""
        return Fraction(1)

    @property
    def stated_length(self) -> int | None:
        """The frame count as far as it is known without reading the video, for progress bars."""
        return len(self.indices)

    @cached_property
    def size(self) -> tuple[int, int]:
        """(width, height) of the first frame."""
        height, width = next(self.read())[1].shape[:2]
        return width, height


class ImageFiles(FrameSource):
    def __init__(self, files: Mapping[int, Path]) -> None:
        self.files = dict(sorted(files.items()))
        self.path = next(iter(self.files.values())).parent
        self._to_bgr = ToBgr(self._first_pixels)

    @cached_property
    def indices(self) -> Sequence[int]:
        return list(self.files)

    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        for index in self.indices if indices is None else indices:
            yield index, self._to_bgr(image_pixels(self.files[index]))

    def _first_pixels(self) -> np.ndarray:
        return image_pixels(next(path for path in self.files.values() if path.is_file()))
