"""YOLO: a text file an image, with boxes as fractions of the frame."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os.path import isdir
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...limits import MAX_CLASS, MAX_FRAME, MAX_SETTINGS_BYTES
from ...structures import ANY_CLASS, AddBoxes, BoxTable, Dataset, Video
from ...video.decoding import image_size
from ...video.frame_files import IMAGE_SUFFIXES, number_frames
from ...video.frames import ImageFiles
from .folders import by_video_name, files, find, stays_near, subfolders, unique_names
from .rows import Rows, format_rows, read_rows
from .text import checked_class_names, read_text

LAYOUT = "YOLO: images/<video>/<frame>.jpg, labels/<video>/<frame>.txt, class names in a .yaml file"
_COLUMNS = ("class", "cx", "cy", "w", "h")
_SPLITS = ("train", "val", "valid", "test")
_YAML = (".yaml", ".yml")


def matches(path: Path) -> bool:
    if path.is_file():
        return path.suffix.lower() in _YAML
    return _label_folder(_image_folder(path)) is not None


def read_dataset(path: Path) -> Dataset:
    """From the YAML file, the dataset's folder, or the folder of one split."""
    images = _image_folder(path.parent if path.is_file() else path)
    settings_file = path if path.is_file() else _settings_file(images)
    settings = _read_settings(settings_file)
    classes = _class_names(settings, settings_file)
    if images.parent == settings_file.resolve().parent or path.is_file():
        images = _only_split(path, settings_file.resolve(), images, settings)
    if (labels := _label_folder(images)) is None:
        raise InputError(f"{path}: found no images/ and labels/ folders. Expected {LAYOUT}")
    clips = [(file.name, {0: file}) for file in files(images, *IMAGE_SUFFIXES)]
    label_files = _label_files(labels, images)
    for folder in subfolders(images):
        if not (frames := files(folder, *IMAGE_SUFFIXES)):
            raise InputError(f"{folder}: the folder holds no images")
        clips.append((folder.name, number_frames(frames)))
        label_files |= _label_files(labels / folder.name, folder)
    for folder in subfolders(labels):
        if not (images / folder.name).is_dir():
            raise InputError(f"{folder}: {images} has no folder of that name")
    names = unique_names([name for name, _ in clips])
    videos = tuple(
        Video(name, _read_labels(frames, label_files, classes), ImageFiles(frames))
        for name, (_, frames) in zip(names, clips, strict=True)
    )
    return Dataset(str(path), classes, videos, "yolo")


def is_result_folder(folder: Path) -> bool:
    return all(path.suffix.lower() == ".txt" or path.name[0] == "." for path in folder.iterdir())


def read_results(folder: Path, video: Video | None) -> BoxTable:
    """One video's folder of `class cx cy w h score [id]` files."""
    if not (paths := [path for path in files(folder, ".txt") if path.name != "classes.txt"]):
        return BoxTable.of()
    if video is None or (size := video.size) is None:
        raise InputError(
            f"{folder}: YOLO rows are fractions of the frame, so they can be read only with a "
            f"dataset that has the frames of {folder.name!r}"
        )
    images, tables = _image_files(video), []
    for frame, path in _frames_of(paths, images).items():
        rows = read_rows(path, columns := (*_COLUMNS, "score", "id"))
        rows.require_width(range(6, 8), columns)
        class_id = rows.integers(0, "class")
        unknown = (class_id < ANY_CLASS) | (class_id >= MAX_CLASS)
        rows.refuse(unknown, 0, f"class {{}}, but classes count from 0 to {MAX_CLASS - 1:,}")
        track = np.maximum(rows.integers(6, "id"), -1) if rows.width > 6 else -1
        xywh = _pixels(rows, _size_of(images.get(frame), size), 4)
        tables.append(BoxTable.of(frame, xywh, class_id, rows.values[:, 5], track))
    return BoxTable.concat(tables)


@contextmanager
def result_writer(target: Path, video: Video) -> Iterator[AddBoxes]:
    if (size := video.size) is None:
        raise InputError(f"{video.name}: YOLO rows need the frame size, and there are no frames")
    if target.exists() and not (target.is_dir() and is_result_folder(target)):
        raise InputError(f"{target}: holds other things than results; choose another output folder")
    images = _image_files(video)

    def add(boxes: BoxTable) -> None:
        tracks = [boxes.track] if (boxes.track >= 0).any() else []
        template = "%d %.8f %.8f %.8f %.8f %.9g" + " %d" * len(tracks) + "\n"
        centred = np.hstack([boxes.xywh[:, :2] + boxes.xywh[:, 2:] / 2, boxes.xywh[:, 2:]])
        values = np.column_stack([boxes.class_id, centred, boxes.score, *tracks])
        for frame, rows in boxes.rows_by_frame():
            block, image = values[rows], images.get(frame)
            block[:, 1:5] /= np.tile(_size_of(image, size), 2)
            name = f"{image.stem}.txt" if image else f"{frame + 1:06}.txt"
            # Unlike a Path, a plain string is not interned, which would add up over the frames.
            with open(f"{written}/{name}", "w") as file:
                file.writelines(format_rows(template, block))

    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial", dir=target.parent) as scratch:
        (written := Path(scratch, "new")).mkdir()
        yield add
        if target.exists():
            shutil.move(target, Path(scratch, "old"))
        written.rename(target)


def _image_files(video: Video) -> dict[int, Path]:
    return video.frames.files if isinstance(video.frames, ImageFiles) else {}


def _size_of(image: Path | None, usual: tuple[int, int]) -> tuple[int, int]:
    """The images of one folder may differ in size."""
    return image_size(image) if image and image.is_file() else usual


def _frames_of(paths: Sequence[Path], images: dict[int, Path]) -> dict[int, Path]:
    """The frame of each result file: that of the image of its name, or else its number."""
    frame_of = {image.stem: frame for frame, image in images.items()}
    if all(path.stem in frame_of for path in paths):
        return {frame_of[path.stem]: path for path in paths}
    numbered = number_frames(paths)
    # Frames without detections have no file, so counting the files in order would shift them.
    for frame, path in numbered.items():
        if frame >= MAX_FRAME or not {frame, frame + 1} & {
            *map(int, re.findall(r"\d+", path.stem))
        }:
            stray = next(other for other in [path, *paths] if other.stem not in frame_of)
            raise InputError(f"{stray}: named neither like a frame's image nor by its number")
    return numbered


def _image_folder(path: Path) -> Path:
    folder = find(path.resolve(), "images")
    return folder if folder.is_dir() else path.resolve()


def _label_folder(images: Path) -> Path | None:
    """labels/ for images/, and labels/val for images/val."""
    for top, below in ((images, ""), (images.parent, images.name)):
        if top.name.lower() == "images" and (labels := find(top.parent, "labels") / below).is_dir():
            return labels
    return None


def _settings_file(images: Path) -> Path:
    for folder in list(images.parents)[:2]:
        if len(found := files(folder, *_YAML)) > 1:
            raise InputError(f"{folder}: holds several YAML files; name the one with the classes")
        if found:
            return found[0]
    raise InputError(f"{images.parent}: no .yaml file gives the class names, as `names: [a, b]`")


def _read_settings(path: Path) -> dict[str, Any]:
    import yaml

    try:
        # This loader builds only strings, lists and dicts: no objects, and `no` stays a name.
        settings = yaml.load(read_text(path, MAX_SETTINGS_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not readable YAML: {error}") from error
    return settings if isinstance(settings, dict) else {}


def _class_names(settings: dict[str, Any], path: Path) -> tuple[str, ...]:
    names = settings.get("names")
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{path}: `names` must list the classes, or number them from 0")
    return checked_class_names(names, path)


def _only_split(path: Path, file: Path, images: Path, settings: dict[str, Any]) -> Path:
    """The image folder of a whole dataset. Reading splits as one would train on test images."""
    stated = [value for key in _SPLITS if isinstance(value := settings.get(key), str) and value]
    usual = [folder for split in _SPLITS for folder in (f"images/{split}", f"{split}/images")]
    places = (file.parent / folder for folder in stated + usual)
    splits = {_image_folder(place) for place in places if stays_near(place, file) and isdir(place)}
    if len(splits) > 1:
        choices = ", ".join(sorted(map(str, splits)))
        raise InputError(f"{path}: holds several splits; name one of {choices}")
    if lists := [value for value in stated if value.endswith(".txt")]:
        raise InputError(f"{path}: {lists[0]} lists images; only splits kept as folders are read")
    return splits.pop() if splits else images


def _label_files(labels: Path, images: Path) -> dict[Path, Path]:
    """The label file of each image in a folder that has one."""
    image_of = by_video_name(files(images, *IMAGE_SUFFIXES))
    label_of = by_video_name(p for p in files(labels, ".txt") if p.name != "classes.txt")
    if orphans := sorted(label_of.keys() - image_of.keys()):
        raise InputError(f"{label_of[orphans[0]]}: {images} has no image of that name")
    return {image_of[stem]: path for stem, path in label_of.items()}


def _read_labels(
    frames: dict[int, Path], label_files: dict[Path, Path], classes: Sequence[str]
) -> BoxTable:
    tables = []
    for frame, image in frames.items():
        if image in label_files:
            rows = read_rows(label_files[image], _COLUMNS)
            rows.require_width(range(5, 6), _COLUMNS)
            class_id = rows.integers(0, "class")
            unknown = (class_id < 0) | (class_id >= len(classes))
            rows.refuse(unknown, 0, f"class {{}}, but `names` has 0 to {len(classes) - 1}")
            rows.refuse((rows.values[:, 3:5] < 0).any(1), 0, "a negative width or height")
            # Six-digit fractions are this coarse, and a 16 × 16 box must stay in its size bin.
            tables.append(BoxTable.of(frame, _pixels(rows, image_size(image), 2), class_id))
    return BoxTable.concat(tables)


def _pixels(rows: Rows, size: tuple[int, int], decimals: int) -> np.ndarray:
    in_pixels = (np.abs(rows.values[:, 1:5]) > 2).any(1)  # a box may overhang the frame a little
    rows.refuse(in_pixels, 0, "the box is not in fractions of the frame (0 to 1)")
    centre, sides = rows.values[:, 1:3] * size, rows.values[:, 3:5] * size
    return np.hstack([centre - sides / 2, sides]).round(decimals)
