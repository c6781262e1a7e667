"""One module a layout of labels. Each has `LAYOUT`, `matches(path)` and `read_dataset(path)`."""

import re
from pathlib import Path
from types import ModuleType

from ...errors import InputError
from ...structures import Dataset
from ...video.frame_files import subfolders
from ..labelled_frames import with_labelled_frames
from ..parsing.archives import unpacked
from ..parsing.folders import SeveralSplits
from . import coco, cvat, label_studio, mot, uavdt, video_folder, visdrone, voc, yolo

# Layouts with telling folder names come before those that any JSON or XML file would match.
_LAYOUTS = (uavdt, mot, video_folder, visdrone, yolo, label_studio, coco, voc, cvat)


def read_dataset(path: Path) -> Dataset:
    """Read a folder, a label file or a zip archive in whichever layout it has."""
    with unpacked(path) as place:
        dataset = _read(place)
    return with_labelled_frames(dataset, path)


def _read(path: Path) -> Dataset:
    if layout := _layout_of(path):
        dataset: Dataset = layout.read_dataset(path)
        if not dataset.videos:
            raise InputError(f"{path}: the dataset holds no videos or images")
        return dataset
    if parts := {part.name: part for part in subfolders(path) if _layout_of(part)}:
        (name, part), *others = parts.items()
        # A lone split must still be named, or test images could be trained on unawares.
        if others or re.search("train|val|test", name.lower()):
            raise SeveralSplits(path, parts)
        return _read(part)
    expected = "".join(f"\n  {layout.LAYOUT}" for layout in _LAYOUTS)
    raise InputError(f"{path}: not a dataset in a known layout. These are read:{expected}")


def _layout_of(path: Path) -> ModuleType | None:
    return next((layout for layout in _LAYOUTS if layout.matches(path)), None)
