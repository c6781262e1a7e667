"""What STDnetDense sees of a frame: how each pixel differs from its surroundings and its past.

There are no absolute levels in it, so a faint object looks much like a bright one, on any ground.
"""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from ..video.camera import CameraTracker, Pose
from .plane_kernels import BLOCK, TO_LOOK, ZERO, block_means, fill_planes, squash, warp_slightly

LOOK_PLANES = 3  # brightness and two of colour; one plane for each reference frame follows
MULTIPLE = 16  # planes are padded to this, at the right and bottom
_BAND = 8  # rows of blocks of a still that are held as floats at once
_SLIGHT_WARP = 0.03  # the rotation or zoom up to which `warp_slightly` is the quicker way
_NEGLIGIBLE_SHIFT = 0.2  # px
LARGE_FRAME = 9_000_000  # pixels: only few frames larger than 4K fit the memory


class Planes(NamedTuple):
    pixels: np.ndarray  # (H, W, 3 + references) uint8, padded
    size: tuple[int, int]  # the frame's width and height
    camera: np.ndarray | None  # (2, 3) from the previous frame's pixels to this one's, if known
    cut: bool


class PosedFrame(NamedTuple):
    position: int  # among the frames pushed
    pixels: np.ndarray
    pose: Pose


class Moment(NamedTuple):
    """A frame, and the frames that it is compared with."""

    image: np.ndarray  # BGR
    frame: PosedFrame
    references: list[PosedFrame]
    previous: PosedFrame | None  # in the same shot

    def planes(self) -> Planes:
        height, width = self.image.shape[:2]
        return Planes(self.pixels(), (width, height), self.camera(), self.frame.pose.cut)

    def pixels(self, side: int = 1) -> np.ndarray:
        if all(reference is self.frame for reference in self.references):
            return in_squares(planes_of_still(self.image, len(self.references)), side)
        pose, grey = self.frame.pose, self.frame.pixels
        references = [aligned(r.pixels, pose.to(r.pose), grey) for r in self.references]
        return planes_of(self.image, references, side, grey)

    def camera(self) -> np.ndarray | None:
        if not (self.previous and self.previous.pose.measured and self.frame.pose.measured):
            return None
        height, width = self.image.shape[:2]
        return _as_affine(self.previous.pose.to(self.frame.pose), width, height)


class MomentWindow:
    """Push each BGR frame of one video in order; get each frame's references once they have come.

    Reference i lies `distances[i]` frames away. In recorded video every second one lies in the
    future, and one that the shot does not have is taken from the other side.
    """

    def __init__(self, distances: Sequence[int], live: bool, colour: bool = False) -> None:
        """With `colour`, references keep their BGR pixels, and not only their grey ones."""
        self.distances, self.live, self.colour = list(distances), live, colour
        self._near = max(self.distances[:-1], default=1)
        self._camera, self._count = CameraTracker(), 0
        self._frames: dict[int, PosedFrame] = {}
        self._waiting: deque[tuple[int, np.ndarray]] = deque()

    def push(self, image: np.ndarray) -> list[Moment]:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        pose = self._camera(grey)
        done = self.finish() if pose.cut else []
        delay = 0 if self.live or grey.size > LARGE_FRAME else self._near
        image = image.copy() if delay or self.colour else image  # the caller may fill it anew
        self._frames[self._count] = PosedFrame(self._count, image if self.colour else grey, pose)
        self._waiting.append((self._count, image))
        self._count += 1
        return [*done, self._next()] if len(self._waiting) > delay else done

    def finish(self) -> list[Moment]:
        done = [self._next() for _ in range(len(self._waiting))]
        self._frames = {}
        return done

    def _next(self) -> Moment:
        at, image = self._waiting.popleft()
        frames = self._frames

        def nearest(distance: int, future: bool) -> PosedFrame:
            return (
                frames.get(at + distance if future else at - distance)
                or frames[
                    min(frames, key=lambda p: (abs(abs(p - at) - distance), (p > at) != future))
                ]
            )

        references = [nearest(distance, i % 2 == 1) for i, distance in enumerate(self.distances)]
        moment = Moment(image, frames[at], references, frames.get(at - 1))
        spans = self._spans(large=image.size > 3 * LARGE_FRAME)
        self._frames = {
            p: frame
            for p, frame in frames.items()
            if at - p < spans[0][0]
            or any(at - p < reach and (p % step == 0 or frame.pose.cut) for reach, step in spans)
        }
        return moment

    def _spans(self, large: bool) -> list[tuple[int, int]]:
        """Up to which age one frame in how many is kept, starting with all.

        Of the distant past, a frame now and then is enough. Of large frames, of all the past.
        """
        near, farthest = self._near, self.distances[-1]
        if large:
            return [(2, 1), (near, max(near // 3, 1)), (farthest, max(farthest // 2, 1))]
        return [(near, 1), (farthest + near, near)]


class PlaneWindow:
    """A video's BGR frames in, their planes out. Those of recorded video trail by a few frames."""

    def __init__(self, distances: Sequence[int], live: bool) -> None:
        self._moments = MomentWindow(distances, live)

    def push(self, image: np.ndarray) -> list[Planes]:
        return [moment.planes() for moment in self._moments.push(image)]

    def finish(self) -> list[Planes]:
        return [moment.planes() for moment in self._moments.finish()]


def aligned(reference: np.ndarray, to_reference: np.ndarray, current: np.ndarray) -> np.ndarray:
    """`reference` from the current point of view. What it does not show is taken from `current`."""
    height, width = current.shape[:2]
    if reference.shape == current.shape:
        corners = _corners(width, height)
        shifts = (cv2.perspectiveTransform(corners, to_reference) - corners)[0]
        if abs(shifts).max() < _NEGLIGIBLE_SHIFT:
            return reference
        if current.ndim == 2 and abs(shifts[1::2] - shifts[::2]).max() < _SLIGHT_WARP * width:
            arrays = reference, to_reference.astype(float), current
            return warp_slightly(*map(np.ascontiguousarray, arrays))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(
        reference, to_reference, (width, height), current.copy(), flags, cv2.BORDER_TRANSPARENT
    )


def planes_of(
    image: np.ndarray,
    references: Sequence[np.ndarray],
    side: int = 1,
    grey: np.ndarray | None = None,
) -> np.ndarray:
    """From a BGR image and grey references aligned with it. With `side`, as `in_squares` gives.

    `grey` is the image in grey, if the caller has it.
    """
    image = np.ascontiguousarray(image)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if grey is None else grey
    around = _surroundings(block_means(image)).transpose(0, 2, 1)
    down, _, across = around.shape
    around = cv2.resize(around.reshape(-1, across), (across * BLOCK, 3 * down)).reshape(down, 3, -1)
    exposures = tuple(np.float32(_exposure_change(grey, r)) for r in references)
    height, width, channels = _padded_shape(image, len(references))
    planes = np.empty((height // side, width // side, side, side * channels), np.uint8)
    words = planes if side * channels % 8 else planes.view(np.uint64)
    fill_planes(words, image, around, grey, tuple(map(np.ascontiguousarray, references)), exposures)
    return planes.reshape(*planes.shape[:2], -1)


def in_squares(planes: np.ndarray, side: int) -> np.ndarray:
    """(H, W, C) -> (H / side, W / side, side² × C): each square of pixels as one cell."""
    down, across = len(planes) // side, planes.shape[1] // side
    return planes.reshape(down, side, across, -1).swapaxes(1, 2).reshape(down, across, -1)


def planes_of_still(image: np.ndarray, references: int) -> np.ndarray:
    """`planes_of` where nothing has changed. Loading its compiled code takes longer than this."""
    height, width = image.shape[:2]
    planes = np.full(_padded_shape(image, references), ZERO, np.uint8)
    rows, columns = np.arange(0, height, BLOCK), np.arange(0, width, BLOCK)
    sums = np.add.reduceat(np.add.reduceat(image, rows, dtype=np.uint16), columns, axis=1)
    areas = np.outer(np.diff(rows, append=height), np.diff(columns, append=width))
    around = _surroundings((sums / areas[..., None]).astype(np.float32))
    for first in range(0, len(rows), _BAND):
        top, skipped = first * BLOCK, min(first, 1)
        band = image[top : top + _BAND * BLOCK].astype(np.float32)
        near = cv2.resize(around[first - skipped : first + _BAND + 1], None, fx=BLOCK, fy=BLOCK)
        look = cv2.transform(band, TO_LOOK) - near[skipped * BLOCK :][: len(band), :width]
        planes[top : top + len(band), :width, :LOOK_PLANES] = squash(look)
    return planes


def _surroundings(means: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.transform(means, TO_LOOK), (3, 3))


def _padded_shape(image: np.ndarray, references: int) -> tuple[int, int, int]:
    height, width = image.shape[:2]
    return height + -height % MULTIPLE, width + -width % MULTIPLE, LOOK_PLANES + references


def _exposure_change(grey: np.ndarray, reference: np.ndarray) -> int:
    step = max(grey.shape) // 24 + 1
    change = np.subtract(grey[::step, ::step], reference[::step, ::step], dtype=np.int16).ravel()
    return int(np.partition(change, len(change) // 2)[len(change) // 2])


@lru_cache(16)
def _corners(width: int, height: int) -> np.ndarray:
    return np.array([[[0, 0], [width, 0], [0, height], [width, height]]], np.float64)


def _as_affine(mapping: np.ndarray, width: int, height: int) -> np.ndarray:
    return (_fit(width, height) @ cv2.perspectiveTransform(_corners(width, height), mapping)[0]).T


@lru_cache(16)
def _fit(width: int, height: int) -> np.ndarray:
    """Least squares, from where a frame's corners go to an affine mapping."""
    return np.linalg.pinv(np.c_[_corners(width, height)[0], np.ones(4)])
