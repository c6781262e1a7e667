"""Frames of any size for the speed benchmarks: from Halmstad's val clips, or else generated."""

from functools import cache
from itertools import islice

import cv2
import numpy as np

from stdnet_d2.data import load_dataset
from stdnet_d2.data.synthetic import generate_clip
from stdnet_d2.errors import InputError
from stdnet_d2.video.frames import FrameSource


@cache
def real_clips() -> list[FrameSource]:
    try:
        return [video.frames for video in load_dataset("halmstad_thermal_val").videos]
    except InputError as error:
        print(f"Timing on generated footage: {error}")
        return []


def footage(scene: str, size: tuple[int, int], count: int) -> list[np.ndarray]:
    """A "sparse" scene is one clip, stretched. A "mosaic" is as many as fit at their own size.

    A "crowd" is always generated, with an object to every 4,500 pixels.
    """
    if scene == "crowd" or not real_clips():
        return [image for image, _ in generate_clip(np.random.default_rng(0), count, size)]
    clips = real_clips()
    if scene == "sparse":
        return [cv2.resize(image, size) for image in _start(clips[0], count)]
    columns, rows = (-(-side // tile) for side, tile in zip(size, clips[0].size, strict=True))
    picks = np.linspace(0, len(clips) - 1, columns * rows).astype(int)
    tiles = np.array([_start(clips[pick], count) for pick in picks]).swapaxes(0, 1)
    mosaics = (np.vstack([np.hstack(row) for row in np.split(t, rows)]) for t in tiles)
    return [mosaic[: size[1], : size[0]].copy() for mosaic in mosaics]


def _start(clip: FrameSource, count: int) -> list[np.ndarray]:
    return [image for _, image in islice(clip.read(), count)]
