"""Image files that hold a whole video: TIFF stacks, and animated PNG and WebP."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..limits import oversize
from .decoding import ToBgr, has_second_page, image_header, page_numbers
from .frames import FrameSource, NumberedFrames

_RAW_MODES = "L", "I", "F"  # Pillow's names for one channel of values, as in I;16


class ImagePages(FrameSource):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._to_bgr = ToBgr(self._first_pixels)

    @cached_property
    def _pages(self) -> list[int]:
        with image_header(self.path) as image:
            return list(page_numbers(image))

    @property
    def indices(self) -> Sequence[int]:
        return range(len(self._pages))

    @cached_property
    def fps(self) -> float:
        with image_header(self.path) as image:
            image.load()
            milliseconds = image.info.get("duration")
            return 1000 / milliseconds if milliseconds else super().fps

    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        with image_header(self.path) as image:
            for index in self.indices if indices is None else indices:
                yield index, self._to_bgr(self._pixels(image, index))

    def _first_pixels(self) -> np.ndarray:
        with image_header(self.path) as image:
            return self._pixels(image, 0)

    def _pixels(self, image: Any, index: int) -> np.ndarray:
        try:
            image.seek(self._pages[index])
            if fault := oversize(*image.size):
                raise ValueError(fault)
            if image.mode.split(";")[0] in _RAW_MODES:
                return np.asarray(image)
            return np.asarray(image.convert("RGB"))[..., ::-1]
        except (OSError, EOFError, SyntaxError, ValueError) as error:
            raise InputError(f"{self.path}: cannot read frame {index + 1}: {error}") from error


def has_pages(path: Path) -> bool:
    if path.suffix.lower() not in (".png", ".tif", ".tiff", ".webp"):
        return False
    try:
        with image_header(path) as image:
            return has_second_page(image)
    except InputError:  # whoever reads the file will name its fault
        return False
