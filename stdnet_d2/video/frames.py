"""The frames of one video, as BGR uint8 arrays numbered from 0."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..threads import ordered_map
from .decoding import ToBgr, decoding_threads, image_pixels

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
        """Reading all goes on past unreadable files, and names them in an error at the end."""
        if indices is not None:
            yield from ((i, self._to_bgr(image_pixels(self.files[i]))) for i in indices)
            return
        first_fault, faults, threads = None, 0, decoding_threads()
        images = (
            map(self._image_or_fault, self.files.values())
            if threads == 1
            else ordered_map(self._image_or_fault, self.files.values(), threads)
        )
        for index, image in zip(self.files, images, strict=True):
            if isinstance(image, InputError):
                first_fault, faults = first_fault or str(image), faults + 1
            else:
                yield index, image
        if faults:
            more = f"; {faults - 1} more frames are lost" if faults > 1 else ""
            raise InputError(f"{first_fault}{more}")

    def _image_or_fault(self, path: Path) -> np.ndarray | InputError:
        try:
            return self._to_bgr(image_pixels(path))
        except InputError as fault:
            return fault

    def _first_pixels(self) -> np.ndarray:
        return image_pixels(next(path for path in self.files.values() if path.is_file()))
