"""The layout for one's own footage: videos, MOT rows and a list of classes."""

from pathlib import Path

from ...errors import InputError
from ...structures import Dataset, Video
from ..parsing.folders import annotated_videos, files, find
from ..parsing.text import read_class_names
from .mot import read_labels

LAYOUT = "video folder: videos/<name>.mp4 or videos/<name>/, annotations/<name>.txt, labels.txt"


def matches(path: Path) -> bool:
    has_rows = bool(files(find(path, "annotations"), ".txt", ".csv"))
    return has_rows and (find(path, "videos").is_dir() or find(path, "labels.txt").is_file())


def read_dataset(root: Path) -> Dataset:
    if not (names := find(root, "labels.txt")).is_file():
        raise InputError(f"{names}: missing; it lists the class names, one a line")
    classes = read_class_names(names)
    videos = tuple(
        Video(name, read_labels(path, classes), frames)
        for name, path, frames in annotated_videos(root, "videos")
    )
    return Dataset(str(root), classes, videos, "video-folder")
