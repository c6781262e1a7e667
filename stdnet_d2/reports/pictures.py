"""Crops of a video's frames, for the pages and for the insets of a rendered video."""

from base64 import b64encode
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from ..errors import InputError
from ..video.frames import FrameSource

_WORTH_A_SEEK = 250  # frames
_LOSSLESS_UP_TO = 64  # px of height; JPEG would smear a tiny object


def frames_at(
    source: FrameSource, indices: Iterable[int], faults: dict[str, None]
) -> Iterator[tuple[int, np.ndarray]]:
    """Those of the frames that can be read, in order. Why others cannot goes to `faults`."""
    wanted = np.unique(np.fromiter(indices, int))
    try:
        exists = np.isin(wanted, source.indices)
    except InputError as error:
        faults[str(error)] = None
        return
    if not exists.all():
        faults[f"{source.path}: has no frame {wanted[~exists][0] + 1}"] = None
    wanted = wanted[exists]
    for run in np.split(wanted, np.flatnonzero(np.diff(wanted) > _WORTH_A_SEEK) + 1):
        try:
            yield from source.read(run.tolist())
        except InputError as error:
            faults[str(error)] = None


def window_on(xywh: np.ndarray, least: int) -> tuple[int, int, int]:
    """The left, top and side of a square that shows a box with its surroundings."""
    side = int(max(least, 2.5 * xywh[2:].max()))
    left, top = (int(value) for value in (xywh[:2] + xywh[2:] / 2 - side / 2).round())
    return left, top, side


def crop(image: np.ndarray, window: tuple[int, int, int], size: int) -> np.ndarray:
    """The window as `size` px square, black beyond the frame. Enlarged pixels stay sharp."""
    left, top, side = window
    tile = np.zeros((size, size, 3), np.uint8)
    x1, x2 = np.clip([left, left + side], 0, image.shape[1]).tolist()
    y1, y2 = np.clip([top, top + side], 0, image.shape[0]).tolist()
    u1, u2, v1, v2 = (round(d * size / side) for d in (x1 - left, x2 - left, y1 - top, y2 - top))
    if u2 > u1 and v2 > v1:
        method = cv2.INTER_AREA if size < side else cv2.INTER_NEAREST_EXACT
        tile[v1:v2, u1:u2] = cv2.resize(
            image[y1:y2, x1:x2], (u2 - u1, v2 - v1), interpolation=method
        )
    return tile


def data_uri(pixels: np.ndarray) -> str:
    kind = "png" if len(pixels) <= _LOSSLESS_UP_TO else "jpeg"
    options = [] if kind == "png" else [cv2.IMWRITE_JPEG_QUALITY, 88]
    encoded = cv2.imencode(f".{kind}", pixels, options)[1].tobytes()
    return f"data:image/{kind};base64,{b64encode(encoded).decode()}"
