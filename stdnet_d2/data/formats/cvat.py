"""CVAT 1.1 XML: a task or a project, exported for video or for images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from os.path import isfile
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from ...errors import InputError
from ...structures import BoxTable, Dataset, Video
from ...video.frame_files import IMAGE_SUFFIXES, number_frames
from ...video.frames import ImageFiles
from ...video.video_file import VideoFile
from ..keyframes import require_few_enough
from ..parsing.folders import files, find, footage_near, label_documents, stays_near, uniquely_named
from ..parsing.values import frame_index, frame_size, integer
from ..parsing.xml_tree import read_xml, reading, text
from ..pictures import Picture, as_videos, cvat_frame, joined
from .cvat_shapes import image_boxes, track_boxes, track_keyframes

LAYOUT = "CVAT 1.1: .xml files, each with its video or an images/ folder beside it"


@dataclass
class _Task:
    name: str  # in a project; else empty
    source: str  # the video's name, without its suffix
    subset: str
    mode: str  # "interpolation" for a video file, "annotation" for uploaded images
    size: tuple[int, int] | None
    step: int
    frames: range | None
    offset: int = 0  # a project counts on from one task of a subset to the next
    tracks: list[Element] = field(default_factory=list)
    images: list[Element] = field(default_factory=list)


def matches(path: Path) -> bool:
    return bool(label_documents(path, ".xml"))


def read_dataset(path: Path) -> Dataset:
    class_ids: dict[str, int] = {}
    videos = read_videos(((f, read_xml(f)) for f in label_documents(path, ".xml")), class_ids)
    if not class_ids:
        raise InputError(f"{path}: names no classes")
    return Dataset(str(path), tuple(class_ids), videos, "cvat")


def read_videos(
    documents: Iterable[tuple[Path, Element]], class_ids: dict[str, int]
) -> tuple[Video, ...]:
    """The videos and stills of parsed files. New class names are added to `class_ids`."""
    videos, pictures = [], []
    for path, root in documents:
        if root.tag != "annotations":
            raise InputError(f"{path}: not CVAT XML, whose root is <annotations>, not <{root.tag}>")
        for label in root.iterfind("meta//labels/label"):
            if (
                text(label, "name") and label.find("parent") is None
            ):  # or it is a joint of a skeleton
                class_ids.setdefault(text(label, "name"), len(class_ids))
        for task in _tasks(path, root):
            if task.images and not task.tracks and task.mode != "interpolation":
                pictures += [_picture(path, image, class_ids) for image in task.images]
            else:
                videos.append(_with_frames(path, task, _labels(path, task, class_ids)))
    return uniquely_named(videos + as_videos(pictures))


def _tasks(path: Path, root: Element) -> list[_Task]:
    elements = root.findall("meta//tasks/task")
    tasks = {text(e, "id"): _task(path, e, text(e, "name")) for e in elements}
    if len(tasks) < 2:
        task = _task(path, next(root.iter("meta"), root), "")
        return [replace(task, tracks=root.findall("track"), images=root.findall("image"))]
    ends: dict[str, int] = {}
    for task in tasks.values():
        task.offset = ends.get(task.subset, 0)
        ends[task.subset] = task.offset + (
            task.frames.start + task.step * len(task.frames) if task.frames else 0
        )
    for part in (*root.iterfind("track"), *root.iterfind("image")):
        with reading(path, part):
            if (owner := tasks.get(part.attrib["task_id"])) is None:
                raise ValueError(f"the project has no task {part.attrib['task_id']}")
        (owner.tracks if part.tag == "track" else owner.images).append(part)
    return list(tasks.values())


def _task(path: Path, meta: Element, name: str) -> _Task:
    def value(tag: str) -> str:
        return text(meta, f".//{tag}")

    with reading(path, meta):
        step = max(integer(value("frame_filter").removeprefix("step=") or 1, "the frame step"), 1)
        start, stop = frame_index(value("start_frame") or 0), value("stop_frame")
        frames = range(start, frame_index(stop) + 1, step) if stop else None
        size = frame_size(value("original_size/width"), value("original_size/height"))
    return _Task(
        name, Path(value("source")).stem, value("subset"), value("mode"), size, step, frames
    )


def _picture(path: Path, image: Element, class_ids: dict[str, int]) -> Picture:
    with reading(path, image):
        name = image.attrib["name"].replace("\\", "/")
        size = frame_size(image.get("width"), image.get("height"))
    inner = (f"images/{image.get('subset', '')}", "images", "")
    places = (find(path.parent, folder, name) for folder in inner)
    file = next((place for place in places if stays_near(place, path) and isfile(place)), None)
    return Picture(name, file, image_boxes(path, image, class_ids), size)


def _labels(path: Path, task: _Task, class_ids: dict[str, int]) -> Video:
    """The task as a video without name or frames, in the task's own frame numbers."""
    pictures = {}
    for image in task.images:
        with reading(path, image):
            frame = frame_index(integer(image.get("id", 0), "id") - task.offset)
        pictures[frame] = Picture("", None, image_boxes(path, image, class_ids))
    keyframes = [track_keyframes(path, track) for track in task.tracks]
    require_few_enough([one for track in keyframes for one in track], path)
    tables = [joined("", pictures, None).labels]
    for track, objects in zip(task.tracks, keyframes, strict=True):
        for boxes in track_boxes(path, track, objects, task.step, class_ids):
            with reading(path, track):
                frame_index(boxes.frame.min(initial=task.offset) - task.offset)
            tables.append(replace(boxes, frame=boxes.frame - task.offset))
    # An export for images leaves out the frames that were deleted.
    labelled = sorted(pictures) if pictures and not task.tracks else task.frames
    return Video("", BoxTable.concat(tables), None, task.size, labelled=labelled)


def _with_frames(path: Path, task: _Task, video: Video) -> Video:
    here = path.absolute().parent
    # Every CVAT export is called annotations.xml, which says nothing of the video.
    own_name = task.name or ("" if path.stem.lower() == "annotations" else path.stem)
    footage = footage_near(here) if task.mode != "annotation" else []
    matching = [file for name in (own_name, task.source) for file in footage if file.stem == name]
    if matching := matching or (footage if len(footage) == 1 and not own_name else []):
        return replace(video, name=matching[0].name, frames=VideoFile(matching[0]))
    video = replace(video, name=(task.name and task.source) or own_name or task.source or here.name)
    images = next(filter(None, _image_folders(path, own_name, task.subset)), [])
    numbers = [cvat_frame(image.name) for image in images]
    if images and task.mode == "annotation" and (task.frames or None in numbers):
        return _on_uploaded_images(path, task, video, images)
    if None in numbers:
        return replace(video, frames=ImageFiles(number_frames(images)))
    own = {n - task.offset: file for n, file in zip(numbers, images, strict=True) if n is not None}
    if task.name and task.frames:
        own = {frame: file for frame, file in own.items() if frame in task.frames}
    return replace(video, frames=ImageFiles(own) if own else None)


def _image_folders(path: Path, own_name: str, subset: str) -> Iterator[list[Path]]:
    here = path.absolute().parent
    folders = [find(here, own_name)] if own_name else []
    if len(files(here, ".xml")) == 1:
        folders += [find(here, "images", subset or "default"), find(here, "images")]
    return (files(folder, *IMAGE_SUFFIXES) for folder in folders if stays_near(folder, path))


def _on_uploaded_images(path: Path, task: _Task, video: Video, images: Sequence[Path]) -> Video:
    """CVAT counts images by their place in the task; here they keep the numbers in their names."""
    places = task.frames or range(len(images))
    if len(images) > places[-1] and not task.name:
        places = range(
            len(images)
        )  # the folder holds all that was uploaded, and not only the task's
    if len(images) != len(places) or not np.isin(video.labels.frame, places).all():
        raise InputError(
            f"{path}: the labels do not fit the {len(images)} images in {images[0].parent}, and "
            "tracks do not name their images; export the task as CVAT for images 1.1"
        )
    frames = number_frames(images)
    numbers = np.array(list(frames))
    labels = replace(video.labels, frame=numbers[np.searchsorted(places, video.labels.frame)])
    labelled = numbers[np.isin(places, video.labelled or places)].tolist()
    return replace(video, labels=labels, frames=ImageFiles(frames), labelled=labelled)
