"""Datasets by name: ours under $DETECTRON2_DATASETS, and those in Detectron2's catalog."""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..structures import Dataset
from .formats import detectron2_dicts, read_dataset, uavdt, video_folder, visdrone
from .parsing.archives import archive_of

# Each name's folder under the root, and the layout to describe when it is missing.
NAMED_DATASETS = {
    **{f"uavdt_{split}": ("uavdt", uavdt.LAYOUT) for split in ("train", "test")},
    **{
        f"visdrone_vid_{split.replace('-', '_')}": (f"VisDrone2019-VID-{split}", visdrone.LAYOUT)
        for split in ("train", "val", "test-dev")
    },
    **{
        f"usc_grad_stddb_{split}": (
            f"usc-grad-stddb/{split}",
            f"any that is read, such as {video_folder.LAYOUT}",
        )
        for split in ("train", "test")
    },
    **{
        f"halmstad_{camera}_{split}": (f"halmstad-{camera}/{split}", video_folder.LAYOUT)
        for camera in ("thermal", "visible")
        for split in ("train", "val")
    },
}


def load_dataset(name_or_path: str | Path) -> Dataset:
    """Read a dataset by its name, or from a folder or label file whose layout is recognised."""
    name, path = str(name_or_path), Path(name_or_path).expanduser()
    # Nothing can be registered before Detectron2 is imported, and importing it takes seconds.
    detectron2_data = sys.modules.get("detectron2.data")
    if name_or_path in NAMED_DATASETS:
        dataset = _load_named(name)
    elif detectron2_data and name_or_path in detectron2_data.DatasetCatalog.list():
        dataset = detectron2_dicts.read_registered(name, detectron2_data)
    elif name and (path.exists() or archive_of(path)):
        dataset = read_dataset(path)
    else:
        raise InputError(
            f"{name}: no such file, folder or dataset. The names are {', '.join(NAMED_DATASETS)}"
        )
    return replace(dataset, name=name)


def register_datasets() -> None:
    """Put the named datasets in Detectron2's catalogs. No file is read until one is asked for."""
    from detectron2.data import DatasetCatalog, MetadataCatalog

    for name in NAMED_DATASETS.keys() - set(DatasetCatalog.list()):
        DatasetCatalog.register(name, partial(_load_dicts, name))
        classes = {"uavdt": uavdt.CLASSES, "visdrone": visdrone.CLASSES}.get(name.split("_")[0])
        if classes:
            MetadataCatalog.get(name).thing_classes = list(classes)


def _load_named(name: str) -> Dataset:
    folder, layout = NAMED_DATASETS[name]
    path = Path(os.environ.get("DETECTRON2_DATASETS", "datasets")).expanduser() / folder
    if not path.is_dir():
        raise InputError(
            f"the dataset {name} is expected in {path.absolute()} (DETECTRON2_DATASETS sets the "
            f"folder that holds {folder}). Its layout is {layout}"
        )
    if folder == "uavdt":
        return uavdt.read_split(path, test=name == "uavdt_test")
    return read_dataset(path)


def _load_dicts(name: str) -> list[dict[str, Any]]:
    from detectron2.data import MetadataCatalog

    dataset = load_dataset(name)
    MetadataCatalog.get(name).thing_classes = list(dataset.classes)
    return detectron2_dicts.frame_dicts(dataset)
