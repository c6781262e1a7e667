"""The pictures of one clip's page: its scene, and a strip of crops along each track."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from ..pictures import crop, data_uri, frames_at, window_on
from .clips import Clip
from .survey import Track

_SCENE_WIDTH = 1280  # px, at most
_LEAST_WINDOW, _LARGEST_CROP = 28, 80  # px


class Pictures(NamedTuple):
    scene: str | None  # as data addresses
    strips: dict[int, str]  # by id
    faults: dict[str, None]


def take_pictures(clip: Clip, tracks: Sequence[Track], crops_a_track: int) -> Pictures:
    """In one pass over the video. A strip is encoded as soon as its track has ended."""
    if not (clip.frames and tracks):
        return Pictures(None, {}, {})
    wanted, sizes, lengths = defaultdict(list), {}, {}
    for track in tracks:
        count = min(crops_a_track, len(track.boxes))
        shown = track.boxes[((np.arange(count) + 0.5) * len(track.boxes) / count).astype(int)]
        windows = [window_on(box, _LEAST_WINDOW) for box in shown.xywh]
        sizes[track.id] = min(max(side for *_, side in windows), _LARGEST_CROP)
        lengths[track.id] = count
        for frame, window in zip(shown.frame.tolist(), windows, strict=True):
            wanted[frame].append((track.id, window))

    scene, strips, faults, tiles = None, {}, dict[str, None](), defaultdict(list)
    for frame, image in frames_at(clip.frames, wanted, faults):
        if scene is None:
            scale = min(_SCENE_WIDTH / max(image.shape), 1)
            size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
            scene = data_uri(cv2.resize(image, size, interpolation=cv2.INTER_AREA))
        for number, window in wanted[frame]:
            tiles[number].append(crop(image, window, sizes[number]))
            if len(tiles[number]) == lengths[number]:
                strips[number] = data_uri(np.hstack(tiles.pop(number)))
    strips |= {number: data_uri(np.hstack(rest)) for number, rest in tiles.items()}
    return Pictures(scene, strips, faults)
