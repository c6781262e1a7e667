"""Where the camera points in each frame of a video, and where one shot ends and the next begins."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from .camera_fit import MIN_AGREEING, TOLERANCE, Pairs, camera_motion

_PREVIEW_SIDE = 400  # px: corners are followed at about this size
_CORNERS = 96
_KEY_FRAMES = 30  # after which a key frame is replaced, and
_KEY_SHARE = 0.75  # the share of its agreeing corners that may not be lost before that
_CUT_DEVIATION = 6  # grey levels by which two shots differ, at least, and
_CUT_CORRELATION = 0.5  # how alike they look, at most


class Pose(NamedTuple):
    to_shot: np.ndarray  # (3, 3) from this frame's pixels to those of its shot's first frame
    cut: bool  # this frame begins a new shot
    measured: bool = True  # else too few corners agreed, and the camera is taken to stand still

    def to(self, other: "Pose") -> np.ndarray:
        """(3, 3) from this frame's pixels to those of another frame of the shot."""
        mapping = np.linalg.solve(other.to_shot, self.to_shot)
        return mapping / mapping[2, 2]


@dataclass
class _KeyFrame:
    preview: np.ndarray
    to_shot: np.ndarray
    corners: np.ndarray  # (n, 1, 2), the strongest first
    strengths: np.ndarray
    to_latest: np.ndarray
    age: int = 0
    agreeing: int = 0  # corners, in the first frame after it


class CameraTracker:
    """Call it with each grey frame of a video in order.

    Frames are matched to a key frame and not to each other, so that small errors do not add up.
    Where too few corners agree, as in an empty sky, the camera is taken to stand still.
    """

    def __init__(self) -> None:
        self._shape: tuple[int, ...] = ()
        self._latest: tuple[np.ndarray, np.ndarray]  # a preview and its pose

    def __call__(self, grey: np.ndarray) -> Pose:
        step = min(-(-max(grey.shape) // _PREVIEW_SIDE), *grey.shape)
        height, width = grey.shape[0] // step, grey.shape[1] // step
        whole_cells = grey[: height * step, : width * step]
        preview = cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)
        to_shot, measured = self._follow(preview) if grey.shape == self._shape else (None, True)
        cut = to_shot is None and bool(self._shape)
        if to_shot is None:
            to_shot = np.eye(3)
            self._key = _key_frame(preview, to_shot)
        self._shape, self._latest = grey.shape, (preview, to_shot)
        middle = (step - 1) / 2  # of the preview's first pixel, in the frame
        enlarge = np.array([[step, 0, middle], [0, step, middle], [0, 0, 1]])
        return Pose(enlarge @ to_shot @ np.linalg.inv(enlarge), cut, measured)

    def _follow(self, preview: np.ndarray) -> tuple[np.ndarray | None, bool]:
        """The preview's pose, or None if it shows another scene, and whether it was measured."""
        key = self._key
        motion, agreeing = _match(key, preview)
        if key.age and (key.age >= _KEY_FRAMES or agreeing < _KEY_SHARE * key.agreeing):
            key = self._key = _key_frame(*self._latest)
            motion, agreeing = _match(key, preview)
        if motion is None and _is_another_scene(preview, self._latest[0]):
            return None, True
        key.age, key.agreeing = key.age + 1, key.agreeing or agreeing
        key.to_latest = key.to_latest if motion is None else motion
        to_shot = key.to_shot @ np.linalg.inv(key.to_latest)
        return to_shot / np.cbrt(np.linalg.det(to_shot)), motion is not None


def _key_frame(preview: np.ndarray, to_shot: np.ndarray) -> _KeyFrame:
    corners, strengths = cv2.goodFeaturesToTrackWithQuality(
        preview, _CORNERS, 0.001, max(preview.shape) / 20, mask=np.ones_like(preview)
    )
    if corners is None:
        corners, strengths = np.zeros((0, 1, 2)), np.zeros(0)
    return _KeyFrame(preview, to_shot, corners, strengths.ravel(), np.eye(3))


def _match(key: _KeyFrame, preview: np.ndarray) -> tuple[np.ndarray | None, int]:
    """The (3, 3) motion from the key frame to `preview`, and how many corners agree with it."""
    if len(key.corners) < MIN_AGREEING:
        return None, 0
    expected = cv2.perspectiveTransform(key.corners, key.to_latest)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        key.preview,
        preview,
        key.corners,
        expected,
        winSize=(16, 16),
        maxLevel=3,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    pairs = Pairs(key.corners, moved, key.strengths).only(found[:, 0] > 0)
    needed = max(MIN_AGREEING, len(pairs.before) // 4)
    if len(pairs.before) < needed:
        return None, 0
    best = camera_motion(pairs)
    agreeing = int((pairs.errors(best) < TOLERANCE).sum())
    plausible = 0.25 < np.linalg.det(best[:2, :2]) < 4
    return (best, agreeing) if agreeing >= needed and plausible else (None, 0)


def _is_another_scene(preview: np.ndarray, before: np.ndarray) -> bool:
    a, b = (
        cv2.resize(image, (24, 24), interpolation=cv2.INTER_AREA).astype(float)
        for image in (preview, before)
    )
    a, b = a - a.mean(), b - b.mean()
    alike = (a * b).mean() >= _CUT_CORRELATION * a.std() * b.std() > 0
    return np.abs(a - b).mean() > _CUT_DEVIATION and not alike
