"""Datasets by name: ours under $DETECTRON2_DATASETS, and those in Detectron2's catalog."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..structures import Dataset
from .formats import detectron2_dicts, read_dataset, uavdt, video_folder, visdrone
from .parsing.archives import archive_of
from .parsing.folders import SeveralSplits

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
    elif name and (path.exists() or path.parent.is_file() or archive_of(path)):
        dataset = read_dataset(path)
    else:
        raise InputError(
            f"{name}: no such file, folder or dataset. The names are {', '.join(NAMED_DATASETS)}"
        )
    return replace(dataset, name=name)


def training_splits(name_or_path: str | Path) -> tuple[str, str | None]:
    """What to train on and what to validate on, of an export that may hold several splits."""
    try:
        load_dataset(name_or_path)
    except SeveralSplits as error:
        train, val = (
            [str(path) for name, path in error.splits.items() if re.search(role, name.lower())]
            for role in ("train(?!val)", "(?<!train)val")
        )
        if len(train) != 1:
            raise
        return train[0], val[0] if len(val) == 1 else None
    return str(name_or_path), None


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
