"""From a source's frames to what a model takes: resized, and with its channels of motion."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

import numpy as np

from ..data.motion import MotionHistory
from ..data.planes import LARGE_FRAME, Moment, MomentWindow
from ..errors import InputError
from ..threads import ordered_map, read_ahead
from .records import Detector, Frame, Prepared
from .scale import Images, at_model_scale
from .settings import Settings


def prepare(
    numbered_frames: Iterable[tuple[int, np.ndarray]],
    settings: Settings,
    detector: Detector | None,
    *,
    live: bool,
    keep_images: bool = False,
    name: str = "video",
) -> Iterator[Prepared]:
    """With `live`, each frame comes out before the next is taken. Otherwise threads work ahead.

    `detector` serves to choose the scale, where there is a choice.
    """

    def trial(images: Images) -> Iterator[np.ndarray]:
        assert detector is not None
        found = detector(_with_channels(images, settings, live=True), live=True)
        return (frame.detections.scores for frame in found)

    def described(number: int, image: np.ndarray) -> Frame:
        frame = Frame(number, frame_size(image), image if keep_images else None)
        return frame._replace(pixels=image) if settings.uses_namer else frame

    images = (
        (described(number, image), image)
        for number, image in (numbered_frames if live else _read_ahead(numbered_frames))
    )
    scaled = at_model_scale(images, settings, trial if detector else None, live, name)
    return _with_channels(scaled, settings, live)


def _read_ahead(frames: Iterable[tuple[int, np.ndarray]]) -> Iterator[tuple[int, np.ndarray]]:
    for large, run in groupby(frames, lambda given: given[1].size > 3 * LARGE_FRAME):
        yield from (iter if large else read_ahead)(run)


def _with_channels(images: Images, settings: Settings, live: bool) -> Iterator[Prepared]:
    if settings.dense or settings.lstt_planes:
        return _with_planes(images, MomentWindow(settings.plane_distances, live))
    with_motion = partial(_with_motion, MotionHistory(settings.motion_lags))
    return map(with_motion, images) if live else ordered_map(with_motion, images, threads=1)


def _with_motion(add_motion: MotionHistory, given: tuple[Frame, np.ndarray]) -> Prepared:
    frame, image = given
    return Prepared(frame, frame_size(image), add_motion(image).view)


def _with_planes(frames: Images, window: MomentWindow) -> Iterator[Prepared]:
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
