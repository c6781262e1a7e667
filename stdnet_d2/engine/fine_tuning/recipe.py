"""The config and the data of a fine-tuning run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode

from ...config import load_config, with_overrides
from ...config.keys import AddConfig
from ...data.class_names import renumbered
from ...data.selection import load_with_frames
from ...errors import InputError
from ...model_zoo import find_checkpoint
from ...modeling.tuning import has_native_bf16
from ...structures import Dataset
from ..checkpoints.checkpointer import stored_config
from ..settings import require_device, start_anew
from .hold_out import hold_out

_DENSE_RECIPE = "stdnet_st_dense_tune.yaml"


def configs_for(
    model: str, overrides: Sequence[str], add_config: AddConfig
) -> tuple[CfgNode, CfgNode]:
    """The starting model's config as `detect` would use it, and the config of the run."""
    if Path(model).suffix == ".onnx":
        raise InputError(f"{model}: an ONNX file cannot be trained; give the .pth beside it")
    start = stored_config(find_checkpoint(model), add_config)
    if start is None:
        raise InputError(f"{model}: holds weights but no config; train it with --config-file")
    cfg = start_anew(start.clone())
    cfg.DATASETS.MERGE_CLASSES = False
    if dense := cfg.MODEL.META_ARCHITECTURE == "STDnetDense":
        recipe = load_config(_DENSE_RECIPE)  # its own may be one for hours on a GPU
        cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST = recipe.MODEL.ROI_HEADS.SCORE_THRESH_TEST
        for section in "SOLVER", "DATALOADER", "INPUT":
            cfg[section].update(recipe[section])
        cfg.INPUT.MAX_FRAME_SIDE = start.INPUT.MAX_FRAME_SIDE
    cfg.INPUT.SCALE = 0.0
    with_overrides(cfg, overrides)
    require_device(cfg)
    if dense and "SOLVER.AMP.ENABLED" not in overrides[::2]:
        cfg.SOLVER.AMP.ENABLED = has_native_bf16(torch.device(cfg.MODEL.DEVICE))
    start.MODEL.DEVICE = cfg.MODEL.DEVICE
    return start, cfg


def datasets_for(cfg: CfgNode, data: str, val: str | None) -> tuple[Dataset, Dataset]:
    """What to train on and what to score on. The second's classes begin with the first's."""
    train = load_with_frames(data, cfg.DATASETS.MERGE_CLASSES)
    if set(train.classes) == set(cfg.DATASETS.CLASSES):  # the model goes on knowing them
        train = _renumbered(train, cfg.DATASETS.CLASSES)
    else:
        train = _without_unused_classes(train)
    if val is None:
        return hold_out(train)
    return train, _renumbered(load_with_frames(val, cfg.DATASETS.MERGE_CLASSES), train.classes)


def _without_unused_classes(dataset: Dataset) -> Dataset:
    """Such as `object`, in drafts whose every track has been given a name."""
    ids = {i for video in dataset.videos for i in np.unique(video.labels.class_id).tolist()}
    used = tuple(name for i, name in enumerate(dataset.classes) if i in ids)
    return replace(_renumbered(dataset, used), classes=used) if used else dataset


def _renumbered(dataset: Dataset, first_classes: Sequence[str]) -> Dataset:
    classes = list(first_classes)
    videos = tuple(
        replace(video, labels=renumbered(video.labels, dataset.classes, classes))
        for video in dataset.videos
    )
    return replace(dataset, classes=tuple(classes), videos=videos, category_ids=None)
