"""Anchor shapes fitted to a dataset's boxes."""

import numpy as np

from ..boxes import iou


def fit_anchors(sizes: np.ndarray, count: int, rounds: int = 50) -> np.ndarray:
    """k-means over (N, 2) positive widths and heights, with 1 - IoU as the distance.

    Returns (count, 2), smallest first. The start is spread over the areas, so no seed is needed.
    """
    sizes = sizes[np.argsort(sizes.prod(1), kind="stable")].astype(np.float64)
    sizes = sizes[:: len(sizes) // 20_000 + 1]  # more boxes would not move the means
    anchors = sizes[((np.arange(count) + 0.5) / count * len(sizes)).astype(int)]
    boxes = _at_origin(sizes)[:, None]
    for _ in range(rounds):
        nearest = iou(boxes, _at_origin(anchors)).argmax(1)
        for cluster in np.unique(nearest):
            anchors[cluster] = sizes[nearest == cluster].mean(0)
    return anchors[np.argsort(anchors.prod(1))].round(1)


def _at_origin(sizes: np.ndarray) -> np.ndarray:
    return np.hstack([np.zeros_like(sizes), sizes])
