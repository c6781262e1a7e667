"""CVAT 1.1 XML, for video and for images."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...errors import InputError
from ...structures import ANY_CLASS, BoxTable, Dataset, Video
from ...video.frame_files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, number_frames
from ...video.frames import FrameSource, ImageFiles
from ...video.video_file import VideoFile
from .folders import files, find, label_documents, stays_near, unique_names
from .named_boxes import (
    Box,
    ListedFrames,
    class_ids_by_name,
    frame_index,
    frame_size,
    integer,
    number,
    table_of,
)
from .xml_tree import LINE, read_xml

LAYOUT = "CVAT 1.1: .xml files, each with its video or an images/ folder beside it"
NO_CLASS = "(no class)"


def matches(path: Path) -> bool:
    return bool(label_documents(path, ".xml"))


def read_dataset(path: Path) -> Dataset:
    class_ids: dict[str, int] = {}
    documents = label_documents(path, ".xml")
    videos = [v for file in documents for v in _read_file(file, read_xml(file), class_ids)]
    if not class_ids:
        raise InputError(f"{path}: names no classes")
    return Dataset(str(path), tuple(class_ids), _renamed(videos), "cvat")


def read_results(path: Path, dataset: Dataset | None) -> dict[str, BoxTable]:
    names: dict[str, int] = {}
    root = read_xml(path)
    videos = _renamed(_read_file(path, root, names))
    if _text(root, "task/name") == path.stem and root.find("image") is None:
        videos = (replace(videos[0], name=path.stem),)  # as we write it, whatever it is called
    ids = class_ids_by_name(list(names), dataset) or names
    class_ids = np.array([ANY_CLASS if n == NO_CLASS else ids[n] for n in names], np.int64)
    # The file is ordered by track, so the order within a frame has to be restored.
    return {
        video.name: replace(video.labels, class_id=class_ids[video.labels.class_id]).best_first()
        for video in videos
    }


def _renamed(videos: Sequence[Video]) -> tuple[Video, ...]:
    names = unique_names([video.name for video in videos])
    return tuple(replace(video, name=name) for video, name in zip(videos, names, strict=True))


@contextmanager
def _reading(path: Path, element: Element) -> Iterator[None]:
    """Give a fault in this element its file and line."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        cause = f"<{element.tag}> has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}:{element.get(LINE)}: {cause}") from error


def _text(root: Element, tag: str) -> str:
    return root.findtext(f"meta//{tag}", "").strip()


def _read_file(path: Path, root: Element, class_ids: dict[str, int]) -> list[Video]:
    """The file's one video, or its still images. New class names are added to `class_ids`."""
    if root.tag != "annotations":
        raise InputError(f"{path}: not CVAT XML, whose root is <annotations>, not <{root.tag}>")
    for label in root.iterfind("meta//labels/label"):
        class_ids.setdefault(label.findtext("name", "").strip(), len(class_ids))
    tracks, images = root.findall("track"), root.findall("image")
    if images and not tracks and _text(root, "mode") != "interpolation":
        return [_read_still(path, image, class_ids) for image in images]
    if len(root.findall("meta//tasks/task")) > 1:
        raise InputError(f"{path}: holds several videos; export each task by itself")
    boxes = [box for parent in tracks + images for box in _read_boxes(path, parent, class_ids)]
    with _reading(path, next(root.iter("meta"), root)):
        size = frame_size(_text(root, "original_size/width"), _text(root, "original_size/height"))
        name, frames = _find_video(path, root)
    return [Video(name, table_of(boxes), frames, size)]


def _read_still(path: Path, image: Element, class_ids: dict[str, int]) -> Video:
    with _reading(path, image):
        name = image.attrib["name"].replace("\\", "/")
        size = frame_size(image.get("width"), image.get("height"))
    inner = ("images", f"images/{image.get('subset', '')}", "")
    places = (path.parent / folder / name for folder in inner)
    file = next((place for place in places if stays_near(place, path) and isfile(place)), None)
    boxes = [box._replace(frame=0) for box in _read_boxes(path, image, class_ids)]
    return Video(name, table_of(boxes), ImageFiles({0: file}) if file else None, size)


def _read_boxes(path: Path, parent: Element, class_ids: dict[str, int]) -> Iterator[Box]:
    """The boxes of a <track> or an <image>."""
    for shape in parent:
        if shape.tag in ("tag", "attribute"):
            continue
        with _reading(path, shape):
            if shape.tag != "box":
                raise ValueError(f"a <{shape.tag}>, but only boxes are read; convert or remove it")
            if number(shape.get("outside", 0), "outside"):
                continue
            if parent.tag == "track":
                frame, track = shape.attrib["frame"], integer(parent.get("id", -1), "the track id")
            else:
                frame, track = parent.get("id", "0"), -1
            label = (parent.get("label") or shape.attrib["label"]).strip()
            class_id = class_ids.setdefault(label, len(class_ids))
            score = number(shape.findtext("attribute[@name='score']") or 1, "score")
            yield Box(frame_index(frame), _upright_box(shape), class_id, score, max(track, -1))


def _upright_box(shape: Element) -> list[float]:
    """Left, top, width and height; of the enclosing box, where the shape is rotated."""
    left, top, right, bottom = (number(shape.attrib[k], k) for k in ("xtl", "ytl", "xbr", "ybr"))
    width, height = right - left, bottom - top
    if min(width, height) < 0:
        raise ValueError("the box has a negative width or height")
    angle = math.radians(number(shape.get("rotation", 0), "rotation"))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    across, down = width * cos + height * sin, width * sin + height * cos
    # Rounding undoes the subtraction's error, which would push a 16 × 16 box out of its size bin.
    box = (left - (across - width) / 2, top - (down - height) / 2, across, down)
    return [round(value, 9) for value in box]


def _find_video(path: Path, root: Element) -> tuple[str, FrameSource | None]:
    """The video's name, and those of its frames that the task covers."""
    here = path.absolute().parent
    source = Path(_text(root, "source")).stem
    # Every CVAT export is called annotations.xml, which says nothing of the video.
    own_name = "" if path.stem.lower() == "annotations" else path.stem
    step = integer(_text(root, "frame_filter").removeprefix("step=") or 1, "the frame step")
    folders = (here, find(here, "videos"), find(here.parent, "videos"))
    footage = [video for folder in folders for video in files(folder, *VIDEO_SUFFIXES)]
    matching = [video for name in (own_name, source) for video in footage if video.stem == name]
    if matching := matching or (footage if len(footage) == 1 and not own_name else []):
        if not (stop := _text(root, "stop_frame")):
            return matching[0].name, VideoFile(matching[0])
        start = frame_index(_text(root, "start_frame") or 0)
        listed = range(start, frame_index(stop) + 1, max(step, 1))
        return matching[0].name, ListedFrames(matching[0], listed)
    images = files(find(here, own_name), *IMAGE_SUFFIXES) if own_name else []
    if not images and len(files(here, ".xml")) == 1:
        images = files(find(here, "images"), *IMAGE_SUFFIXES)
    # CVAT's own frame files count from 0, even where the first is left out.
    first = 0 if images and re.fullmatch(r"frame_\d{6}", images[0].stem) else None
    frames = ImageFiles(number_frames(images, first)) if images else None
    return own_name or source or here.name, frames
