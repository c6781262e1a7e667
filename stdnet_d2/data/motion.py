"""Motion as input: how a frame differs from earlier ones, with the camera's motion undone."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

STILL = 128  # a motion channel's value where nothing changed
_GAIN = 2  # faint objects matter more than large differences
_PREVIEW_SIDE = 320  # the camera's motion is estimated at about this size
_CORNERS = 48
_MIN_AGREEING = 8  # fewer corners may all lie on one object
_NEGLIGIBLE_SHIFT = 0.05  # pixels of the preview
_CUT_DEVIATION = 6  # grey levels by which blocks of two aligned frames differ across a cut


class GreyFrame:
    def __init__(self, image: np.ndarray) -> None:
        self.pixels = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        height, width = self.pixels.shape
        self.step = min(max(round(max(height, width) / _PREVIEW_SIDE), 1), height, width)
        whole_cells = self.pixels[: height - height % self.step, : width - width % self.step]
        size = width // self.step, height // self.step
        self.preview = cv2.resize(whole_cells, size, interpolation=cv2.INTER_AREA)

    @cached_property
    def corners(self) -> np.ndarray | None:
        spacing = max(self.preview.shape) / 16
        return cv2.goodFeaturesToTrack(self.preview, _CORNERS, 0.001, spacing)


def motion_channel(current: GreyFrame, other: GreyFrame) -> np.ndarray:
    """(H, W) uint8 differences around `STILL`. Across a cut there are none."""
    if other is not current and other.pixels.shape == current.pixels.shape:
        camera = camera_motion(current, other)
        change = _difference(current.preview, other.preview, camera, gain=1)
        blocks = cv2.resize(change, (32, 32), interpolation=cv2.INTER_AREA)  # without the noise
        if np.abs(blocks - blocks.mean()).mean() < _CUT_DEVIATION:
            return _difference(current.pixels, other.pixels, _enlarged(camera, current.step), _GAIN)
    return np.full_like(current.pixels, STILL)


def camera_motion(current: GreyFrame, other: GreyFrame) -> np.ndarray | None:
    """The (2, 3) similarity from one preview to the other; None if there is none to be seen."""
    corners = current.corners
    if corners is None or len(corners) < _MIN_AGREEING:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        current.preview, other.preview, corners, corners.copy(), winSize=(16, 16), maxLevel=3
    )
    corners, moved = corners[found[:, 0] > 0], moved[found[:, 0] > 0]
    if len(corners) < _MIN_AGREEING or np.median(abs(moved - corners).max(-1)) < _NEGLIGIBLE_SHIFT:
        return None
    camera, agreeing = cv2.estimateAffinePartial2D(
        corners, moved, ransacReprojThreshold=0.5, maxIters=100
    )
    return camera if camera is not None and agreeing.sum() >= _MIN_AGREEING else None


def _enlarged(camera: np.ndarray | None, step: int) -> np.ndarray | None:
    if camera is None:
        return None
    centre = np.full(2, (step - 1) / 2)  # of the preview's first pixel, in the frame
    return np.c_[camera[:, :2], step * camera[:, 2] + centre - camera[:, :2] @ centre]


def _difference(
    current: np.ndarray, other: np.ndarray, camera: np.ndarray | None, gain: int
) -> np.ndarray:
    if camera is not None:  # what has only now come into view keeps the current pixels
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        other = cv2.warpAffine(
            other, camera, current.shape[::-1], current.copy(), flags, cv2.BORDER_TRANSPARENT
        )
    return cv2.addWeighted(current, gain, other, -gain, STILL)


def with_motion(image: np.ndarray, current: GreyFrame, others: Sequence[GreyFrame]) -> np.ndarray:
    """(H, W, 3) -> (H, W, 3 + len(others)). In memory it is plane by plane, as ONNX takes it."""
    planes = np.empty((3 + len(others), *image.shape[:2]), np.uint8)
    cv2.split(image, list(planes[:3]))
    for plane, other in zip(planes[3:], others, strict=True):
        plane[:] = motion_channel(current, other)
    return planes.transpose(1, 2, 0)


class MotionHistory:
    """Call it with each BGR frame of a video in order, to append a channel for each lag.

    Until a lag's frame exists, the first frame stands in.
    """

    def __init__(self, lags: Sequence[int]) -> None:
        self.lags = lags
        self._frames: deque[GreyFrame] = deque(maxlen=max(lags, default=0) + 1)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        if not self.lags:
            return image
        frames = self._frames
        frames.appendleft(GreyFrame(image))
        earlier = [frames[min(lag, len(frames) - 1)] for lag in self.lags]
        return with_motion(image, frames[0], earlier)
