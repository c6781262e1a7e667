"""Objects too large for STDnetDense, which learns only those that mostly fit a training crop."""

import logging

import numpy as np
from detectron2.config import CfgNode

from ..structures import Dataset, Video

_LARGEST, _COMFORTABLE = 2 / 3, 1 / 2  # of a crop's side
_SMALLEST = 8  # px: shrinking stops before it takes the smaller objects under this
_FEW = 0.1  # of the objects

logger = logging.getLogger(__name__)


def shrink_for_large_objects(cfg: CfgNode, dataset: Dataset) -> None:
    """Lower INPUT.MAX_FRAME_SIDE if most objects are too large and the others can bear it."""
    sides, frame_sides = _sides(cfg, dataset)
    if not len(sides) or np.median(sides) <= _LARGEST * cfg.INPUT.TRAIN_CROP_SIZE:
        return
    wanted = np.median(frame_sides * _COMFORTABLE * cfg.INPUT.TRAIN_CROP_SIZE / sides)
    side = round(max(wanted, np.quantile(frame_sides * _SMALLEST / sides, 1 - _FEW)))
    if side < frame_sides.max():
        cfg.INPUT.MAX_FRAME_SIDE = side
        logger.info("The objects are large, so this model shrinks frames to %d px", side)


def warn_of_large_objects(cfg: CfgNode, dataset: Dataset) -> None:
    largest = _LARGEST * cfg.INPUT.TRAIN_CROP_SIZE
    too_large = _sides(cfg, dataset)[0] > largest
    if too_large.sum() > _FEW * len(too_large):
        logger.warning(
            "%.0f%% of the objects have a side over %.0f px, and may not be learnt. "
            "INPUT.MAX_FRAME_SIDE shrinks the frames, and INPUT.TRAIN_CROP_SIZE widens the crops",
            *(100 * too_large.mean(), largest),
        )


def some_videos(dataset: Dataset) -> tuple[Video, ...]:
    """Enough to judge sizes by. A video's size may cost a decoded frame."""
    return dataset.videos[:: max(len(dataset.videos) // 32, 1)]


def _sides(cfg: CfgNode, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Each object's longer side and its frame's, as the model would get them."""
    sides, frame_sides = [], []
    for video in some_videos(dataset):
        if video.size:
            own = video.labels.xywh[~video.labels.ignore, 2:].max(axis=1)
            shown = min(max(video.size), cfg.INPUT.MAX_FRAME_SIDE or np.inf)
            sides += (own[own > 0] * shown / max(video.size)).tolist()
            frame_sides += [shown] * int((own > 0).sum())
    return np.array(sides), np.array(frame_sides)
