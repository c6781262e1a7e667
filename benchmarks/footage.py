"""Frames of any size for the speed benchmarks: from real clips where they are at hand."""

import os
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from stdnet_d2.data.synthetic import generate_clip
from stdnet_d2.video.frame_files import open_frames

DATASETS = Path(os.environ.get("DETECTRON2_DATASETS", "datasets"))


def clips_of(dataset: str) -> list[Path]:
    return sorted((DATASETS / dataset / "val/videos").glob("*.mp4"))


def footage(scene: str, size: tuple[int, int], count: int) -> list[np.ndarray]:
    """A "sparse" scene is a clip of Halmstad's, stretched.

    A "crowd" is generated, with an object to every 4,500 pixels. "panning" is that crowd from a
    camera that moves and turns, so that every reference frame has to be warped.
    """
    if scene == "sparse" and (clip := _sky_clip()):
        return [cv2.resize(image, size) for _, image in islice(open_frames(clip).read(), count)]
    frames = [image for image, _ in generate_clip(np.random.default_rng(0), count, size)]
    if scene != "panning":
        return frames
    views = (cv2.getRotationMatrix2D((0, -2000), 0.05 * t, 1) for t in range(count))
    border = cv2.BORDER_REFLECT
    return [
        cv2.warpAffine(f, view, size, borderMode=border)
        for f, view in zip(frames, views, strict=True)
    ]


@cache
def _sky_clip() -> Path | None:
    if clips := clips_of("halmstad-thermal"):
        return clips[0]
    print(f"{DATASETS} has no halmstad-thermal, so every scene is generated")
    return None
