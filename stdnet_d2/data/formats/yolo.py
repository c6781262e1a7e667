"""YOLO and Darknet: a text file an image, with boxes as fractions of the frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from os.path import isfile
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...structures import BoxTable, Dataset, Video
from ...video.decoding import image_size
from ...video.frame_files import IMAGE_SUFFIXES, number_frames, subfolders
from ...video.frames import ImageFiles
from ...video.video_file import VideoFile
from ..labelled_frames import STATEMENT
from ..parsing.folders import (
    SeveralSplits,
    by_video_name,
    files,
    find,
    footage_near,
    locate,
    spelled_like,
    starts_with,
    stays_near,
    uniquely_named,
)
from ..parsing.text import read_text
from ..parsing.yolo_rows import read_shapes
from ..pictures import Picture, as_videos, cvat_frame, joined
from .yolo_folders import image_folder, label_folder, settled
from .yolo_settings import NAME_LISTS, SETTINGS_SUFFIXES, Settings, read_settings, settings_file

LAYOUT = "YOLO or Darknet: images/, labels/ and a .yaml, .names or classes.txt file of class names"
_IMAGE_LINE = rb"(?im)\.(bmp|jpe?g|png|tiff?|webp)\s*$"
_TOO_FEW_TO_TELL = 3  # images in a subfolder, which then counts as a video whatever they show
_NOT_LABELS = (*NAME_LISTS, STATEMENT, "readme.dataset.txt", "readme.roboflow.txt")


def matches(path: Path) -> bool:
    if path.parent.is_file():
        path = path.parent
    if path.is_file():
        return path.suffix.lower() in SETTINGS_SUFFIXES or _is_list(path)
    images = image_folder(path)
    if label_folder(images) != images or files(path, ".data", ".names"):
        return True
    if any(starts_with(file, rb"(?m)^\W*names\W") for file in files(path, ".yaml", ".yml")):
        return True
    pictures = {image.stem for image in files(images, *IMAGE_SUFFIXES)}
    return any(label.stem in pictures for label in files(images, ".txt"))


def read_dataset(path: Path) -> Dataset:
    """From the settings file or its folder, or one split: a folder, a list, or data.yaml/val."""
    settings, sources = _chosen_split(path)
    videos = [video for source in sources for video in _read_split(source, settings)]
    if not videos and not (videos := _without_images(settings)):
        raise InputError(f"{path}: found no images, whose size the boxes need. Expected {LAYOUT}")
    return Dataset(str(path), settings.classes, uniquely_named(videos), "yolo")


def _chosen_split(path: Path) -> tuple[Settings, Sequence[Path]]:
    """The settings, and the image folders and list files that `path` stands for."""
    place = settled(path)
    if place.parent.is_file():
        settings = read_settings(place.parent)
        if place.name not in settings.splits():
            raise InputError(f"{path.parent}: has no split {path.name!r} on disk")
        return settings, settings.whole_split(place.name)
    is_settings = place.is_file() and not _is_list(place)
    file = place if is_settings else settings_file(place if place.is_dir() else place.parent)
    if file is None:
        raise InputError(f"{path}: no .yaml file gives the class names, as `names: [a, b]`")
    settings = read_settings(file)
    if _is_list(place):
        return settings, [place]
    images = image_folder(file.parent if is_settings else place)
    splits = settings.splits() if images == image_folder(file.parent) else {}
    if not splits:
        return settings, [images]
    if len(names := settings.distinct_splits()) > 1:
        raise SeveralSplits(path, {name: file / name for name in names})
    # A slip in the path of the training images must not put the test images in their place.
    if lost := [key for key in settings.stated() if key.lower() == "train" and key not in splits]:
        raise InputError(
            f"{file}: found no {settings.entries[lost[0]]} for `{lost[0]}`; "
            f"correct it, or name {file / names[0]} to read that split"
        )
    return settings, settings.whole_split(names[0])


def _is_list(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and starts_with(path, _IMAGE_LINE)


def _read_split(source: Path, settings: Settings) -> Iterator[Video]:
    if source.suffix.lower() in IMAGE_SUFFIXES:
        images = [source]
    elif source.is_file():
        images = _listed_images(source, settings)
    else:
        images = files(source, *IMAGE_SUFFIXES)
        labels = label_folder(source)
        if labels == source and not files(source, ".txt") and (images or not subfolders(source)):
            if images:
                raise InputError(f"{source}: found no labels for its images. Expected {LAYOUT}")
            return
        _require_images(source)
        for folder in subfolders(source) if labels != source else ():
            yield from _videos_under(folder, settings)
    pictures, has_file = _pictures(images, settings)
    yield from (_marked(video, has_file) for video in as_videos(pictures))


def _videos_under(folder: Path, settings: Settings) -> Iterator[Video]:
    images, inner = files(folder, *IMAGE_SUFFIXES), subfolders(folder)
    if not images and not inner:
        raise InputError(f"{folder}: the folder holds no images")
    _require_images(folder)
    if images:
        yield from _videos_of(folder, images, settings)
    for part in inner:
        # Among frames, a folder without labels holds something else, such as thumbnails.
        if not images or find(label_folder(folder), part.name).is_dir():
            yield from _videos_under(part, settings)


def _videos_of(folder: Path, images: list[Path], settings: Settings) -> list[Video]:
    pictures, has_file = _pictures(images, settings)
    if len(images) > _TOO_FEW_TO_TELL:
        return [_marked(video, has_file) for video in as_videos(pictures)]
    frames = number_frames(images)
    video = joined(folder.name, dict(zip(frames, pictures, strict=True)), ImageFiles(frames))
    return [_marked(video, has_file)]


def _marked(video: Video, has_file: set[Path]) -> Video:
    """Where frames without objects have an empty file, those without any were not labelled."""
    assert isinstance(video.frames, ImageFiles) and video.labelled
    marked = [frame for frame in video.labelled if video.frames.files[frame] in has_file]
    has_empty_files = len(marked) > len(np.unique(video.labels.frame))
    return replace(video, labelled=marked) if has_empty_files else video


def _listed_images(path: Path, settings: Settings) -> list[Path]:
    images, lost = [], []
    has_labels, settled_once = cache(_label_files), cache(settled)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if name := line.strip():
            image = find(path.parent, name.replace("\\", "/")).absolute()
            # A list may point anywhere, but only at pictures that someone has labelled.
            if isfile(image) and (stays_near(image, path) or has_labels(image.parent)):
                images.append(settled_once(image.parent) / image.name)
            elif (moved := locate(name, [path.parent, settings.file.parent])) and isfile(moved):
                images.append(moved)
            else:
                lost.append(f"{path}:{number}: found no image {name}")
    if images and lost:
        raise InputError(lost[0])
    return list(dict.fromkeys(images))


def _label_files(images: Path) -> dict[str, Path]:
    texts = files(label_folder(images), ".txt")
    named = by_video_name(path for path in texts if path.name.lower() not in _NOT_LABELS)
    return spelled_like(named, {image.stem for image in files(images, *IMAGE_SUFFIXES)})


def _require_images(folder: Path) -> None:
    stems = by_video_name(files(folder, *IMAGE_SUFFIXES))
    for stem, label_file in _label_files(folder).items():
        if stem not in stems and not _is_list(label_file):
            raise InputError(f"{label_file}: {folder} has no image of that name")
    for labels in subfolders(label_folder(folder)):
        if not find(folder, labels.name).is_dir():
            raise InputError(f"{labels}: {folder} has no folder of that name")


def _pictures(images: Sequence[Path], settings: Settings) -> tuple[list[Picture], set[Path]]:
    """The images with their boxes, and those of them that have a label file."""
    label_files = {folder: _label_files(folder) for folder in {image.parent for image in images}}
    own = {image: file for image in images if (file := label_files[image.parent].get(image.stem))}
    boxes = {image: _boxes(file, image_size(image), settings) for image, file in own.items()}
    names = (f"{image.parent.name}/{image.name}" for image in images)
    pictures = [
        Picture(n, i, boxes.get(i, BoxTable.of())) for n, i in zip(names, images, strict=True)
    ]
    return pictures, set(own)


def _without_images(settings: Settings) -> list[Video]:
    """CVAT's export of a video file without its images, with that video beside it."""
    home = settings.file.parent
    folders = [*subfolders(find(home, "labels")), *subfolders(home)]
    paths = [path for folder in folders for path in files(folder, ".txt")]
    numbered = {n: path for path in paths if (n := cvat_frame(path.name)) is not None}
    if not numbered or len(numbered) < len(paths) or len(footage := footage_near(home)) != 1:
        return []
    frames = VideoFile(footage[0])
    pictures = {n: Picture("", None, _boxes(p, frames.size, settings)) for n, p in numbered.items()}
    video = joined(footage[0].name, pictures, frames)
    has_empty_files = any(not len(picture.boxes) for picture in pictures.values())
    return [video if has_empty_files else replace(video, labelled=None)]


def _boxes(path: Path, size: tuple[int, int], settings: Settings) -> BoxTable:
    tables, count = [], len(settings.classes)
    for shapes in read_shapes(path, ("id",), keypoints="kpt_shape" in settings.entries):
        rows = shapes.rows
        class_id = rows.integers(0, "class")
        unknown = (class_id < 0) | (class_id >= count)
        rows.refuse(unknown, 0, f"class {{}}, but {settings.file.name} names 0 to {count - 1}")
        # Six-digit fractions are this coarse, and a 16 × 16 box must stay in its size bin.
        xywh = shapes.pixels(size, 2)
        rows.refuse((xywh[:, 2:] < 0).any(1), 0, "a negative width or height")
        has_track = shapes.rest.shape[1] == 1
        what = "this row has a score, as predictions do, or the track id"
        track = np.maximum(rows.integers(rows.width - 1, what), -1) if has_track else -1
        tables.append(BoxTable.of(0, xywh, class_id, track=track))
    return BoxTable.concat(tables)
