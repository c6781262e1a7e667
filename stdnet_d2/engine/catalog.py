"""Our datasets in Detectron2's catalogs, and the training set that a config names."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog

from ..data.catalog import NAMED_DATASETS, load_dataset
from ..data.formats import detectron2_dicts, uavdt, visdrone
from ..data.selection import load_training_set
from ..structures import Dataset

_loaded: ContextVar[Dataset | None] = ContextVar("loaded", default=None)


def register_datasets() -> None:
    """No file is read until a dataset is asked for."""
    for name in NAMED_DATASETS.keys() - set(DatasetCatalog.list()):
        DatasetCatalog.register(name, partial(_load_dicts, name))
        classes = {"uavdt": uavdt.CLASSES, "visdrone": visdrone.CLASSES}.get(name.split("_")[0])
        if classes:
            MetadataCatalog.get(name).thing_classes = list(classes)


def training_set(cfg: CfgNode) -> Dataset:
    """DATASETS.TRAIN as one dataset."""
    if loaded := _loaded.get():
        return loaded
    if not cfg.DATASETS.TRAIN and cfg.MODEL.META_ARCHITECTURE == "STDnetDense":
        return Dataset("generated scenes", tuple(cfg.DATASETS.CLASSES or ["object"]), (), "")
    return load_training_set(cfg.DATASETS.TRAIN, cfg.DATASETS.MERGE_CLASSES)


@contextmanager
def training_on(dataset: Dataset) -> Iterator[None]:
    """Make `training_set` give `dataset`. Detectron2's builders are handed the config alone."""
    token = _loaded.set(dataset)
    try:
        yield
    finally:
        _loaded.reset(token)


def _load_dicts(name: str) -> list[dict[str, Any]]:
    dataset = load_dataset(name)
    MetadataCatalog.get(name).thing_classes = list(dataset.classes)
    return detectron2_dicts.frame_dicts(dataset)
