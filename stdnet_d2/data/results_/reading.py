"""Saved detections, in any of the result formats."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..structures import AddBoxes, BoxTable, Dataset, Video
from .formats import box_rows, coco, cvat, cvat_writer, mot, uavdt, visdrone, yolo
from .parsing.folders import files, subfolders
from .parsing.text import read_json

# Each format's output is the video's name and this; YOLO's is a folder.
RESULT_SUFFIXES = {
    "mot": ".txt",
    "coco": ".json",
    "visdrone": ".txt",
    "uavdt": ".txt",
    "cvat": ".xml",
    "yolo": "",
}
RESULT_FORMATS = tuple(RESULT_SUFFIXES)
_NOT_RESULTS = {"classes.txt", "labels.txt", "license.txt", "log.txt", "readme.txt"}


def read_results(path: Path | str, dataset: Dataset | None = None) -> dict[str, BoxTable]:
    """The detections of each video, from one file or a folder of them.

    `dataset` supplies what some formats leave out: COCO's image and category ids, the frame size
    for YOLO and the order of named classes. Classes past its last are kept, for scoring as one.
    """
    path = Path(path)
    results: dict[str, BoxTable] = {}
    sources: dict[str, Path] = {}
    for source, tables in _read_all(path, dataset):
        for name, table in tables.items():
            if sources.setdefault(name, source) != source:
                raise InputError(f"{source}: {sources[name]} has results for {name!r} too")
            results[name] = table
    if not results:
        raise InputError(f"{path}: holds no results (.txt, .csv, .json, .xml or YOLO folders)")
    if dataset and dataset.layout == "visdrone":
        return {name: visdrone.without_unscored(table) for name, table in results.items()}
    return results


def write_results(
    folder: Path,
    video: Video,
    classes: Sequence[str],
    format: str = "mot",
    category_ids: Sequence[int] | None = None,
) -> Path:
    """Save `video.labels` as detections, in one step, and return the path written.

    `category_ids` gives COCO's id of each class; without it they count from 1.
    """
    with result_writer(folder, video, classes, format, category_ids) as add:
        add(video.labels)
    return folder / (video.name + RESULT_SUFFIXES[format])


@contextmanager
def result_writer(
    folder: Path,
    video: Video,
    classes: Sequence[str],
    format: str = "mot",
    category_ids: Sequence[int] | None = None,
) -> Iterator[AddBoxes]:
    """Yield a function that saves the detections of the next frames, keeping none in memory.

    The output appears when the block ends without an error. `video.labels` is not used.
    """
    if format not in RESULT_FORMATS:
        raise InputError(f"no result format {format!r}; choose from {', '.join(RESULT_FORMATS)}")
    if video.name in ("", "..") or "\0" in video.name or Path(video.name).name != video.name:
        raise InputError(f"{video.name!r} cannot be the name of a result file")
    path = folder / (video.name + RESULT_SUFFIXES[format])
    writer = {
        "mot": lambda: mot.result_writer(path),
        "visdrone": lambda: visdrone.result_writer(path),
        "uavdt": lambda: uavdt.result_writer(path),
        "coco": lambda: coco.result_writer(path, video, classes, category_ids),
        "cvat": lambda: cvat_writer.result_writer(path, video, classes),
        "yolo": lambda: yolo.result_writer(path, video),
    }[format]
    with writer() as add:

        def add_checked(boxes: BoxTable) -> None:
            if not (np.isfinite(boxes.xywh).all() and np.isfinite(boxes.score).all()):
                raise InputError(f"{video.name}: some detections have no finite box or score")
            if len(boxes):
                add(boxes.best_first())

        yield add_checked


def _read_all(path: Path, dataset: Dataset | None) -> Iterator[tuple[Path, dict[str, BoxTable]]]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    listed = files(path, ".txt", ".csv", ".json", ".xml")
    videos = {video.name: video for video in dataset.videos} if dataset else {}
    listed = [f for f in listed if f.name.lower() not in _NOT_RESULTS or f.stem in videos]
    for file in listed if path.is_dir() else [path]:
        if file.suffix.lower() == ".xml":
            yield file, cvat.read_results(file, dataset)
        elif file.suffix.lower() != ".json":
            zero_is_region = dataset is None or dataset.layout == "visdrone"
            yield file, {file.stem: box_rows.read_detections(file, zero_is_region)}
        # A JSON object among the results is something else, such as their saved scores.
        elif not isinstance(entries := read_json(file), dict) or file == path:
            yield file, coco.read_results(file, entries, dataset)
    if all(file.suffix.lower() == ".json" for file in listed):
        for folder in filter(yolo.is_result_folder, subfolders(path)):
            yield folder, {folder.name: yolo.read_results(folder, videos.get(folder.name))}
