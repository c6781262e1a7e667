"""The place, shape and strength of what stands out within a box.

Boxes are too loose and too steady to show a wing beat. Nothing here depends on whether the
object is brighter or darker than its ground.
"""

import numpy as np

from ..jit import inner, kernel

BLOB = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("x", "y"),  # the centre of mass
            *("xx", "yy", "xy"),  # second moments, in px²
            *("skew_x", "skew_y"),
            "peak",  # grey levels from the ground
            "mass",  # px² at the peak's level, of the core alone
            "glow",  # the same with the faint rim
            "flatness",  # the core's mean level, weighted by itself
            "in_colour",  # 1 if the frame is, else 0
        )
    ]
)
_LEAST_REACH = 5.0  # px from the centre
_RING = 1.35  # reaches; the ground is measured between the box and here
_CORE = 0.3  # of the peak
_MOST_STEPS = 24  # from the centre to a side; larger boxes skip pixels
_LEAST_TINT = 3  # levels between channels, in a quarter of a frame; overlays cover less
_PIXEL_VARIANCE = 0.15  # px², so that a single pixel has a shape too


def blobs_in(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A BLOB for each (x1, y1, x2, y2) box in a BGR image."""
    import cv2  # which `--help` should not wait for

    blobs = np.zeros(len(boxes), BLOB)
    if len(boxes):
        grey, boxes = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.array(boxes, float, order="C")
        _measure(grey, boxes, blobs, np.zeros(256, np.int64), np.zeros((4, 4)))
        step = max(grey.shape) // 16 + 1
        blobs["in_colour"] = (np.ptp(image[::step, ::step], axis=2) >= _LEAST_TINT).mean() > 0.25
    return blobs


@kernel
def _measure(
    grey: np.ndarray, boxes: np.ndarray, blobs: np.ndarray, levels: np.ndarray, sums: np.ndarray
) -> None:
    """`levels` and `sums` are scratch."""
    for k in range(len(boxes)):
        x1, y1, x2, y2 = boxes[k, 0], boxes[k, 1], boxes[k, 2], boxes[k, 3]
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        across, down = max((x2 - x1) / 2, _LEAST_REACH), max((y2 - y1) / 2, _LEAST_REACH)
        step = int(max(across, down) / _MOST_STEPS) + 1
        columns = range(
            max(int(x - _RING * across), 0), min(int(x + _RING * across) + 1, grey.shape[1]), step
        )
        rows = range(max(int(y - _RING * down), 0), min(int(y + _RING * down) + 1, len(grey)), step)

        for i in rows:
            for j in columns:
                levels[grey[i, j]] += not _weight(j + 0.5 - x, i + 0.5 - y, across, down)
        ground, peak = _take_median(levels), 1e-3
        for i in rows:
            for j in columns:
                level = (grey[i, j] - ground) * _weight(j + 0.5 - x, i + 0.5 - y, across, down)
                peak = level if abs(level) > abs(peak) else peak

        blob = blobs[k]
        for i in rows:
            for j in columns:
                u, v = j + 0.5 - x, i + 0.5 - y
                level = (grey[i, j] - ground) * _weight(u, v, across, down) / peak
                blob.glow += max(level, 0.0) * step**2
                if level > _CORE:
                    blob.flatness += (level - _CORE) ** 2 * step**2
                    _add_moments(sums, (level - _CORE) * step**2, u, v)
        blob.x, blob.y, blob.peak = x, y, abs(peak)
        _take_moments(sums, blob)


@inner
def _weight(u: float, v: float, across: float, down: float) -> float:
    """1 in the middle of the box, and 0 from its edge on, where neighbours intrude."""
    return min(max(2 - 2 * max(abs(u) / across, abs(v) / down), 0.0), 1.0)


@inner
def _take_median(levels: np.ndarray) -> float:
    """Of a histogram, which is left empty."""
    left, median = 0.0, 0.0
    for count in levels:
        left += count / 2
    for level in range(len(levels)):
        median = float(level) if left > 0 else median
        left -= levels[level]
        levels[level] = 0
    return median


@inner
def _add_moments(sums: np.ndarray, mass: float, u: float, v: float) -> None:
    for p in range(4):
        for q in range(4 - p):
            sums[p, q] += mass * u**p * v**q


@inner
def _take_moments(sums: np.ndarray, blob: np.record) -> None:
    """From the sums of mass · u^p · v^q, which are left at zero."""
    mass = max(sums[0, 0], 1 - _CORE)  # that of the peak, where the box holds none
    u, v, uu, vv = sums[1, 0] / mass, sums[0, 1] / mass, sums[2, 0] / mass, sums[0, 2] / mass
    blob.x, blob.y, blob.mass = blob.x + u, blob.y + v, mass
    blob.xx, blob.yy = uu - u * u + _PIXEL_VARIANCE, vv - v * v + _PIXEL_VARIANCE
    blob.xy = sums[1, 1] / mass - u * v
    blob.skew_x = (sums[3, 0] / mass - 3 * u * uu + 2 * u**3) / blob.xx**1.5
    blob.skew_y = (sums[0, 3] / mass - 3 * v * vv + 2 * v**3) / blob.yy**1.5
    blob.glow, blob.flatness = max(blob.glow, mass), blob.flatness / mass
    for p in range(4):
        for q in range(4):
            sums[p, q] = 0.0
