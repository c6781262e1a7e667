"""MOTChallenge."""

import configparser
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...limits import MAX_SETTINGS_BYTES
from ...structures import ANY_CLASS, ANY_OBJECT, BoxTable, Dataset, Video
from ...video.frame_files import subfolders
from ..parsing.box_rows import CLASS, SCORE, class_column, read_label_boxes
from ..parsing.folders import find, frames_if_present, stays_near
from ..parsing.text import read_class_names, read_text
from ..parsing.values import frame_size, integer

LAYOUT = "MOTChallenge: <seq>/img1/000001.jpg, <seq>/gt/gt.txt"
MAX_UNNAMED_CLASSES = 10_000


def matches(path: Path) -> bool:
    return any(_label_file(folder).is_file() for folder in (path, *subfolders(path)))


def read_dataset(root: Path) -> Dataset:
    sequences = [root]
    if not _label_file(root).is_file():
        parts = ("gt", "img1", "seqinfo.ini")
        sequences = [s for s in subfolders(root) if any(find(s, p).exists() for p in parts)]
    lists = [find(root, "labels.txt"), *(find(s, "gt", "labels.txt") for s in sequences)]
    named = {read_class_names(path): path for path in lists if path.is_file()}
    if len(named) > 1:
        first, second, *_ = named.values()
        raise InputError(f"{second}: names other classes than {first}")
    classes = next(iter(named), None)
    videos = tuple(_read_sequence(sequence, classes) for sequence in sequences)
    if classes is None:
        count = 1 + max(int(video.labels.class_id.max(initial=0)) for video in videos)
        classes = (ANY_OBJECT,) if count == 1 else tuple(f"class {n + 1}" for n in range(count))
    return Dataset(str(root), classes, videos, "mot")


def read_labels(path: Path, classes: Sequence[str] | None) -> BoxTable:
    """Label rows. Rows without a class are fine as long as there is only one."""
    boxes, rows = read_label_boxes(path, ("score", "class"), range(6, 11))
    ignore = rows.values[:, SCORE] == 0 if rows.width > SCORE else boxes.ignore
    if classes is None and rows.width == 10:  # MOT15: the last three are a place in the world
        return replace(boxes, ignore=ignore)
    number = class_column(rows)
    count = len(classes) if classes else MAX_UNNAMED_CLASSES
    known = f"labels.txt names classes 1 to {count}" if classes else f"classes are 1 to {count}"
    classless = (number == -1) | (ignore & (number == 0))
    rows.refuse(~classless & ((number < 1) | (number > count)), CLASS, f"class {{}}, but {known}")
    if classes and count > 1:
        rows.refuse(classless & ~ignore, 0, f"no class in column 8, but {known}")
    class_id = np.where(classless, np.where(ignore, ANY_CLASS, 0), number - 1)
    return replace(boxes, class_id=class_id, ignore=ignore)


def _label_file(sequence: Path) -> Path:
    return find(sequence, "gt", "gt.txt")


def _read_sequence(folder: Path, classes: Sequence[str] | None) -> Video:
    image_folder, size = "img1", None
    length = None
    if (path := find(folder, "seqinfo.ini")).is_file():
        info = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";", "#"))
        lines = read_text(path, MAX_SETTINGS_BYTES).split("\n")
        try:
            info.read_file((line.strip() for line in lines), str(path))
            keys = {
                key: value.strip("\"'") for part in info.values() for key, value in part.items()
            }
            image_folder = keys.get("imdir", image_folder)
            if not stays_near(folder / image_folder, path):
                raise ValueError("imDir must name a folder of this dataset")
            size = frame_size(keys.get("imwidth"), keys.get("imheight"))
            length = integer(keys.get("seqlength") or 0, "seqLength") or None
        except (configparser.Error, ValueError) as error:
            raise InputError(f"{path}: {error}") from error
    frames = frames_if_present(find(folder, image_folder))
    labels = read_labels(_label_file(folder), classes)
    return Video(folder.resolve().name, labels, frames, size, stated_length=length)
