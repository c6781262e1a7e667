"""The scale at which a video's frames go to the model.

A fine-tuned model knows the size of its training frames. Footage of another size is either the
same kind of scene at another resolution, which wants resizing, or comes from a camera whose objects
have the same size in pixels, which does not. So both are tried, and the surer best box wins.
"""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice

import cv2
import numpy as np

from ..errors import InputError
from ..limits import MAX_PIXELS
from .records import Frame
from .settings import MAX_SCALE, Settings

Images = Iterable[tuple[Frame, np.ndarray]]
# Runs the model on a few frames, and gives the scores of each one's boxes.
Trial = Callable[[Images], Iterable[np.ndarray]]

_TOLERATED = 1.2  # the factor by which objects may grow or shrink unnoticed
_TRIAL_FRAMES, _TRIAL_PIXELS = 12, 50_000_000
_PAUSE = 240  # frames until the next trial, if one found nothing at either scale

logger = logging.getLogger(__name__)


def at_model_scale(
    images: Images, settings: Settings, trial: Trial | None, live: bool, name: str
) -> Iterator[tuple[Frame, np.ndarray]]:
    for size, run in groupby(images, lambda given: given[0].size):
        scales = _candidates(size, settings)
        if len(scales) > 1 and trial is not None:
            yield from _choosing(run, size, scales, settings, trial, live, name)
            continue
        if len(scales) > 1:
            logger.warning(
                "%s: read at scale %.3g, untried, where `detect` would also try %.3g. "
                "Set the loader's `model`, or set INPUT.SCALE",
                name,
                *scales,
            )
        yield from _resized(run, scales[0])


def _candidates(size: tuple[int, int], settings: Settings) -> list[float]:
    """One or two scales, the likelier first."""
    limit = settings.max_frame_side / max(size) or math.inf
    if settings.scale or not settings.trained_frame_size:
        return [min(settings.scale or 1, limit)]
    across, down = np.divide(settings.trained_frame_size, size).tolist()
    native, matched = min(1, limit), min(math.sqrt(across * down), MAX_SCALE, limit)
    if 1 / _TOLERATED < matched / native < _TOLERATED:
        return [native]
    return [matched, native] if math.isclose(across, down, rel_tol=0.02) else [native, matched]


def _choosing(
    run: Iterator[tuple[Frame, np.ndarray]],
    size: tuple[int, int],
    scales: Sequence[float],
    settings: Settings,
    trial: Trial,
    live: bool,
    name: str,
) -> Iterator[tuple[Frame, np.ndarray]]:
    """Live frames cannot wait for the trial, so they pass at the likelier scale meanwhile."""
    count, scale = min(_TRIAL_FRAMES, _TRIAL_PIXELS // math.prod(size) + 1), scales[0]
    trained = "{}×{}".format(*settings.trained_frame_size)
    about = f"{name} is {size[0]}×{size[1]} and the model learnt from {trained}"
    decided = said = False
    while not decided:
        tried = []
        for frame, image in islice(run, count):
            tried.append((frame, image.copy()))
            yield from _resized(tried[-1:] if live else [], scale)
        if not tried:
            return
        found = [_best_scores(trial(_resized(tried, candidate))) for candidate in scales]
        decided = max(best.max() for best in found) >= settings.threshold
        if decided:
            scale = scales[int(np.argmax([best.mean() for best in found]))]
        if decided or not said:
            reason = "where its boxes are surest" if decided else "until it finds something"
            logger.warning("%s: using scale %.3g, %s. --scale overrides it", about, scale, reason)
        said = True
        yield from _resized([] if live else tried, scale)
        del tried
        yield from _resized(islice(run, None if decided else _PAUSE), scale)


def _best_scores(frames: Iterable[np.ndarray]) -> np.ndarray:
    """One a frame: more would favour the scale with more false alarms and split objects."""
    return np.array([scores.max(initial=0) for scores in frames])


def _resized(images: Images, scale: float) -> Iterator[tuple[Frame, np.ndarray]]:
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    for frame, image in images:
        size = tuple(max(round(side * scale), 1) for side in frame.size)
        if size != frame.size:
            if math.prod(size) > max(MAX_PIXELS, math.prod(frame.size)):
                raise InputError(f"scale {scale:g} would make frames of {size[0]}×{size[1]}")
            image = cv2.resize(image, size, interpolation=interpolation)
        yield frame, image
