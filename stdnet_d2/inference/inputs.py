"""From a source's frames to what a model takes: resized, and with its channels of motion."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from ..data.motion import MotionHistory
from ..errors import InputError
from ..threads import read_ahead
from .records import Frame, Prepared
from .settings import Settings


def prepare(
    numbered_frames: Iterable[tuple[int, np.ndarray]],
    settings: Settings,
    *,
    live: bool,
    keep_images: bool = False,
) -> Iterator[Prepared]:
    """With `live`, each frame comes out before the next is taken. Otherwise threads work ahead."""

    def with_motion(numbered: Iterable[tuple[int, np.ndarray]]) -> Iterator[Prepared]:
        add_motion = MotionHistory(settings.motion_lags)
        for number, image in numbered:
            frame = Frame(number, frame_size(image), image if keep_images else None)
            pixels = add_motion(_resized(image, settings))
            yield Prepared(frame, pixels, frame_size(pixels[..., :3]))

    if live:
        return with_motion(numbered_frames)
    return read_ahead(with_motion(read_ahead(numbered_frames)))


def numbered_copies(images: Iterable[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """A caller's frames, safe to read ahead even if it fills one array anew for each."""
    for number, image in enumerate(images):
        frame_size(image)
        yield number, image.copy()


def frame_size(image: np.ndarray) -> tuple[int, int]:
    shape, dtype = getattr(image, "shape", ()), getattr(image, "dtype", type(image))
    if dtype != np.uint8 or shape[2:] != (3,) or 0 in shape:
        raise InputError(f"a frame is a BGR uint8 array of shape (H, W, 3), not {dtype} {shape}")
    return image.shape[1], image.shape[0]


def _resized(image: np.ndarray, settings: Settings) -> np.ndarray:
    scale = settings.scale or 1.0
    if settings.max_frame_side:
        scale = min(scale, settings.max_frame_side / max(image.shape[:2]))
    if scale == 1:
        return image
    height, width = (max(round(side * scale), 1) for side in image.shape[:2])
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=interpolation)
