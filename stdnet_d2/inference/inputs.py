"""From a source's frames to what a model takes: resized, and with its channels of motion."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from ..data.motion import MotionHistory
from ..data.planes import Moment, MomentWindow
from ..errors import InputError
from ..threads import ordered_map, read_ahead, usable_cores
from .records import Frame, Prepared
from .settings import Settings

_PLANE_THREADS = 8  # more would wait for the decoder


def prepare(
    numbered_frames: Iterable[tuple[int, np.ndarray]],
    settings: Settings,
    *,
    live: bool,
    keep_images: bool = False,
) -> Iterator[Prepared]:
    """With `live`, each frame comes out before the next is taken. Otherwise threads work ahead."""
    frames = (
        (Frame(number, frame_size(image), image if keep_images else None), resized(image, settings))
        for number, image in (numbered_frames if live else read_ahead(numbered_frames))
    )
    if not settings.dense:
        inputs = _with_motion(frames, settings)
        return inputs if live else read_ahead(inputs)
    moments = _with_references(frames, settings, live)
    if live:
        return map(_as_planes, moments)
    return ordered_map(_as_planes, moments, min(max(usable_cores() // 2, 1), _PLANE_THREADS))


def _with_motion(
    frames: Iterable[tuple[Frame, np.ndarray]], settings: Settings
) -> Iterator[Prepared]:
    add_motion = MotionHistory(settings.motion_lags)
    for frame, image in frames:
        yield Prepared(frame, add_motion(image), frame_size(image))


def _with_references(
    frames: Iterable[tuple[Frame, np.ndarray]], settings: Settings, live: bool
) -> Iterator[tuple[Frame, Moment]]:
    window = MomentWindow(settings.plane_distances, live)
    waiting: deque[Frame] = deque()
    for frame, image in frames:
        waiting.append(frame)
        yield from ((waiting.popleft(), moment) for moment in window.push(image))
    yield from zip(waiting, window.finish(), strict=True)


def _as_planes(given: tuple[Frame, Moment]) -> Prepared:
    frame, moment = given
    planes = moment.planes()
    camera = planes.camera
    if camera is not None and planes.size != frame.size:
        to_source = np.divide(frame.size, planes.size)
        camera = to_source[:, None] * camera / np.r_[to_source, 1]
    return Prepared(frame._replace(camera=camera, cut=planes.cut), planes.pixels, planes.size)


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


def resized(image: np.ndarray, settings: Settings) -> np.ndarray:
    scale = settings.scale or 1.0
    if settings.max_frame_side:
        scale = min(scale, settings.max_frame_side / max(image.shape[:2]))
    if scale == 1:
        return image
    height, width = (max(round(side * scale), 1) for side in image.shape[:2])
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=interpolation)
