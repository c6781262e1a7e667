"""Box geometry in NumPy. Boxes are (..., 4) arrays of left, top, width and height.

Two arrays broadcast against each other, so `iou(a[:, None], b)` compares all with all.
"""

import numpy as np


def centres(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., :2] + boxes[..., 2:] / 2


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union; 0 for boxes without an area."""
    shared = _intersection(a, b)
    return _ratio(shared, _area(a) + _area(b) - shared)


def share_inside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The part of `a`'s area that lies in `b`."""
    return _ratio(_intersection(a, b), _area(a))


def _area(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2] * boxes[..., 3]


def _intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    # pycocotools' order of operations, so that a pair on a threshold falls on the same side.
    across, down = (
        np.minimum(a[..., axis] + a[..., axis + 2], b[..., axis] + b[..., axis + 2])
        - np.maximum(a[..., axis], b[..., axis])
        for axis in (0, 1)
    )
    return np.maximum(across, 0) * np.maximum(down, 0)


def _ratio(shared: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return shared / np.where(shared > 0, whole, 1)
