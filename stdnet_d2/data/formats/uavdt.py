"""UAVDT's detection benchmark."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from ...structures import ANY_CLASS, BoxTable, Dataset, Video
from ..parsing.box_rows import read_label_boxes
from ..parsing.folders import files, find, frames_if_present

LAYOUT = (
    "UAVDT: UAV-benchmark-M/<seq>/img000001.jpg, "
    "UAV-benchmark-MOTD_v1.0/GT/<seq>_gt_whole.txt and <seq>_gt_ignore.txt"
)
CLASSES = ("car", "truck", "bus")
TEST_SEQUENCES = frozenset(
    f"M{number:04}"
    for numbers in (
        (203, 205, 208, 209, 403, 601, 602, 606, 701, 801),
        (802, 1001, 1004, 1007, 1009, 1101, 1301, 1302, 1303, 1401),
    )
    for number in numbers
)
_WHOLE, _CATEGORY = "_gt_whole", 8


def matches(path: Path) -> bool:
    return bool(_label_files(path))


def read_dataset(root: Path, wanted: Callable[[str], bool] = bool) -> Dataset:
    """The sequences whose names are `wanted`."""
    images = find(root, "UAV-benchmark-M")
    videos = tuple(
        Video(name, _read_labels(name, path), frames_if_present(images / name))
        for name, path in _label_files(root).items()
        if wanted(name)
    )
    return Dataset(str(root), CLASSES, videos, "uavdt")


def read_split(root: Path, test: bool) -> Dataset:
    dataset = read_dataset(root, lambda name: (name in TEST_SEQUENCES) == test)
    # A score on a part of the test set must not pass for the benchmark's.
    if test and (missing := sorted(TEST_SEQUENCES - {video.name for video in dataset.videos})):
        raise InputError(f"{root}: no labels for {', '.join(missing)}. Expected {LAYOUT}")
    if not dataset.videos:
        raise InputError(f"{root}: no labels of training sequences. Expected {LAYOUT}")
    return dataset


def _label_files(root: Path) -> dict[str, Path]:
    folders = (find(root, "UAV-benchmark-MOTD_v1.0", "GT"), find(root, "GT"), root)
    paths = (path for folder in folders for path in files(folder, ".txt"))
    return {p.stem[: -len(_WHOLE)]: p for p in paths if p.stem.lower().endswith(_WHOLE)}


def _read_labels(name: str, path: Path) -> BoxTable:
    objects, rows = read_label_boxes(path, ("out-of-view", "occlusion", "class"), range(9, 10))
    category = rows.integers(_CATEGORY, "category")
    rows.refuse((category < 1) | (category > 3), _CATEGORY, "category {}; UAVDT has 1 to 3")
    regions, _ = read_label_boxes(find(path.parent, f"{name}_gt_ignore.txt"), (), range(6, 11))
    regions = BoxTable.of(regions.frame, regions.xywh, ANY_CLASS, ignore=True)
    return BoxTable.concat([replace(objects, class_id=category - 1), regions])
