"""Our datasets in Detectron2's catalogs, and the training set that a config names."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode

from ..config.dense_keys import takes_planes
from ..data.catalog import NAMED_DATASETS
from ..data.formats import uavdt, visdrone
from ..data.selection import load_training_set, load_with_frames
from ..structures import Dataset
from ..video.frames import ImageFiles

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
    if not cfg.DATASETS.TRAIN and takes_planes(cfg):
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
    dataset = load_with_frames(name)
    MetadataCatalog.get(name).thing_classes = list(dataset.classes)
    return _frame_dicts(dataset)


def _frame_dicts(dataset: Dataset) -> list[dict[str, Any]]:
    """A standard dict a labelled frame, with `video` and `frame_id`; ignore regions are crowds."""
    records: list[dict[str, Any]] = []
    for video in dataset.videos:
        frames = video.frames
        assert frames is not None
        labels, (width, height) = video.labels, frames.size
        boxes = [
            {
                "bbox": xywh,
                "bbox_mode": BoxMode.XYWH_ABS,
                "category_id": max(int(labels.class_id[row]), 0),
                "iscrowd": int(labels.ignore[row]),
                "instance_id": int(labels.track[row]),
            }
            for row, xywh in enumerate(labels.xywh.tolist())
        ]
        rows_of = dict(labels.rows_by_frame())
        for frame in frames.indices if video.labelled is None else video.labelled:
            file = frames.files[frame] if isinstance(frames, ImageFiles) else frames.path
            records.append(
                {
                    "file_name": str(file),
                    "image_id": len(records),
                    "width": width,
                    "height": height,
                    "video": video.name,
                    "frame_id": frame,
                    "annotations": [boxes[row] for row in rows_of.get(frame, ())],
                }
            )
    return records
