"""The settings that training takes from the data."""

import logging

from detectron2.config import CfgNode

from ..config.loading import chosen_keys
from ..config.paper_keys import REGION_MODELS
from ..data.anchors import fit_anchors
from ..errors import InputError
from ..naming.learning import learn_namer
from ..structures import BoxTable, Dataset
from .object_sizes import some_videos, warn_of_large_objects

logger = logging.getLogger(__name__)


def fit_config(cfg: CfgNode, dataset: Dataset) -> CfgNode:
    """A copy of `cfg` with the dataset's classes, frame size, and fitted anchors and namer."""
    stated, found = cfg.MODEL.ROI_HEADS.NUM_CLASSES, len(dataset.classes)
    if "MODEL.ROI_HEADS.NUM_CLASSES" in chosen_keys(cfg) and stated != found:
        raise InputError(
            f"MODEL.ROI_HEADS.NUM_CLASSES is {stated}, but {dataset.name} has {found}: remove it"
        )
    cfg = cfg.clone()
    cfg.defrost()
    if cfg.SOLVER.NAMER_FRAMES:
        cfg.MODEL.LINKING.NAMER = learn_namer(dataset, cfg.SOLVER.NAMER_FRAMES)
    elif tuple(cfg.DATASETS.CLASSES) != dataset.classes:
        cfg.MODEL.LINKING.NAMER = []
    cfg.DATASETS.CLASSES = list(dataset.classes)
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = cfg.MODEL.RETINANET.NUM_CLASSES = len(dataset.classes)
    # In a shortened run, a full warm-up would hold the learning rate near zero to the end.
    cfg.SOLVER.WARMUP_ITERS = min(cfg.SOLVER.WARMUP_ITERS, cfg.SOLVER.MAX_ITER // 5)
    if "INPUT.TRAINED_FRAME_SIZE" not in chosen_keys(cfg):
        cfg.INPUT.TRAINED_FRAME_SIZE = _common_size(dataset)
    if not dataset.videos:  # generated scenes alone
        return cfg

    labels = BoxTable.concat([video.labels for video in dataset.videos])
    sizes = labels.xywh[~labels.ignore, 2:]
    empty = sizes.min(axis=1) <= 0
    sizes = sizes[~empty]
    logger.info(
        "Training on %d videos with %d boxes of %s; %d boxes without area are left out",
        *(len(dataset.videos), len(sizes), ", ".join(dataset.classes), empty.sum()),
    )
    if not len(sizes):
        raise InputError(f"{dataset.name}: has no labelled object to train on")
    if cfg.MODEL.META_ARCHITECTURE == "STDnetDense":
        warn_of_large_objects(cfg, dataset)
    if cfg.MODEL.META_ARCHITECTURE in REGION_MODELS:
        stdnet = cfg.MODEL.STDNET
        fits = sizes.max(axis=1) <= stdnet.REGION_SIZE
        if not stdnet.COARSE_CHANNELS:
            logger.info(
                "Boxes with a side over %d px, ignored: %d", stdnet.REGION_SIZE, (~fits).sum()
            )
        if not fits.any() and (stdnet.HEAD == "anchors" or not stdnet.COARSE_CHANNELS):
            raise InputError(
                f"{dataset.name}: no object fits a region: raise MODEL.STDNET.REGION_SIZE"
            )
        if stdnet.HEAD == "anchors":
            if not stdnet.ANCHOR_SIZES:
                stdnet.ANCHOR_SIZES = fit_anchors(sizes[fits], stdnet.NUM_ANCHORS).tolist()
            logger.info("Anchors: %s", stdnet.ANCHOR_SIZES)
    return cfg


def _common_size(dataset: Dataset) -> list[int]:
    """[width, height] if the frames have one size, or else []."""
    sizes = {video.size or () for video in some_videos(dataset)}
    return [int(side) for side in sizes.pop()] if len(sizes) == 1 else []
