"""From a source's frames to what a model takes: resized, and with its channels of motion."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from ..data.motion import MotionHistory
from ..data.planes import Moment, MomentWindow
from ..errors import InputError
from ..threads import read_ahead
from .records import Frame, Prepared
from .settings import Settings

_Resized = Iterable[tuple[Frame, np.ndarray]]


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
    if settings.dense:
        return _with_planes(frames, MomentWindow(settings.plane_distances, live))
    inputs = _with_motion(frames, MotionHistory(settings.motion_lags))
    return inputs if live else read_ahead(inputs)


def _with_motion(frames: _Resized, add_motion: MotionHistory) -> Iterator[Prepared]:
    for frame, image in frames:
        yield Prepared(frame, frame_size(image), add_motion(image).view)


def _with_planes(frames: _Resized, window: MomentWindow) -> Iterator[Prepared]:
    waiting: deque[Frame] = deque()
    for frame, image in frames:
        waiting.append(frame)
        yield from (_of_moment(waiting.popleft(), moment) for moment in window.push(image))
    yield from map(_of_moment, waiting, window.finish())


def _of_moment(frame: Frame, moment: Moment) -> Prepared:
    size, camera = frame_size(moment.image), moment.camera()
    if camera is not None and size != frame.size:
        to_source = np.divide(frame.size, size)
        camera = to_source[:, None] * camera / np.r_[to_source, 1]
    return Prepared(frame._replace(camera=camera, cut=moment.frame.pose.cut), size, moment.pixels)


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
