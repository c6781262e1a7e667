"""Pascal VOC and ImageNet-VID: an XML file an image."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

from ...errors import InputError
from ...names import folded
from ...structures import Dataset
from ...video.frame_files import IMAGE_SUFFIXES, number_frames, subfolders
from ...video.frames import ImageFiles
from ..class_names import renumbered
from ..parsing.folders import (
    SPLITS,
    SeveralSplits,
    files,
    find,
    starts_with,
    uniquely_named,
)
from ..parsing.shapes import around_box
from ..parsing.text import checked_class_names, read_text
from ..parsing.values import Box, frame_size, integer, number, table_of
from ..parsing.xml_tree import read_xml, reading, text
from ..pictures import Picture, as_videos, joined

LAYOUT = "Pascal VOC or ImageNet-VID: an .xml file an image, beside it or in Annotations/"
_IMAGE_FOLDERS = ("JPEGImages", "Data", "images")
_DEPTH = 4  # ImageNet-VID's training set has Annotations/VID/train/<batch>/<video>/


def matches(path: Path) -> bool:
    folder = _label_folder(path)
    depth = _DEPTH if _top(folder) else 0
    first = path if path.is_file() and not _is_list(path) else next(_documents(folder, depth), None)
    return first is not None and starts_with(first, rb"<annotation[\s>]")


def read_dataset(path: Path) -> Dataset:
    images_in = cache(
        lambda folder: {image.stem: image for image in files(folder, *IMAGE_SUFFIXES)}
    )
    by_folded_stem = cache(lambda f: {folded(stem): image for stem, image in images_in(f).items()})
    class_ids: dict[str, int] = {}
    by_folder: dict[Path, dict[Path, Picture]] = defaultdict(dict)
    for file in _label_files(path):
        root = read_xml(file)
        stems = (file.stem, Path(text(root, "filename")).stem)
        listings = [(images_in(f), by_folded_stem(f)) for f in _image_folders(file.parent)]
        found = (exact.get(s) or alike.get(folded(s)) for s in stems for exact, alike in listings)
        image = next(filter(None, found), None)
        with reading(file, root):
            size = frame_size(text(root, "size/width"), text(root, "size/height"))
        boxes = table_of([_box(file, item, class_ids) for item in root.iterfind("object")])
        by_folder[file.parent][file] = Picture(
            f"{file.parent.name}/{file.stem}", image, boxes, size
        )

    videos = []
    pictures: list[Picture] = []
    for folder, own in by_folder.items():
        if "VID" in folder.parts[-_DEPTH:]:  # ImageNet counts from 0, in a folder a video
            images = next(filter(None, map(images_in, _image_folders(folder))), {})
            frames = ImageFiles(number_frames(list(images.values()), 0)) if images else None
            labelled = {frame: own[file] for frame, file in number_frames(list(own), 0).items()}
            videos.append(joined(folder.name, labelled, frames))
        else:
            pictures += own.values()
    videos += as_videos(pictures, _root(path))
    classes = [*_listed_classes(_root(path))]
    classes += sorted(class_ids.keys() - classes)
    videos = [replace(v, labels=renumbered(v.labels, list(class_ids), classes)) for v in videos]
    return Dataset(str(path), checked_class_names(classes, path), uniquely_named(videos), "voc")


def _is_list(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.absolute().parent.parent.name == "ImageSets"


def _root(path: Path) -> Path:
    path = path.absolute()
    return path.parents[2] if _is_list(path) else path.parent if path.is_file() else path


def _label_folder(path: Path) -> Path:
    folder = find(_root(path), "Annotations")
    return folder if folder.is_dir() else _root(path)


def _top(folder: Path) -> Path | None:
    """The Annotations/ folder that this is or lies in."""
    above = (folder, *folder.parents)[: _DEPTH + 1]
    return next((top for top in above if top.name.lower() == "annotations"), None)


def _documents(folder: Path, depth: int) -> Iterator[Path]:
    yield from files(folder, ".xml")
    for inner in subfolders(folder) if depth else ():
        yield from _documents(inner, depth - 1)


def _label_files(path: Path) -> list[Path]:
    folder = _label_folder(path)
    if _is_list(path):
        names = [line.strip() for line in read_text(path).split("\n") if line.strip()]
        known = {f.relative_to(folder).as_posix()[:-4]: f for f in _documents(folder, _DEPTH)}
        if missing := [name for name in names if name not in known]:
            raise InputError(f"{path}: lists {missing[0]!r}, but {folder} has no such .xml file")
        return [known[name] for name in names]
    if path.is_file():
        return [path.absolute()]
    lists = (
        files(find(folder.parent, "ImageSets", "Main"), ".txt") if folder == _top(folder) else []
    )
    inner = [*subfolders(folder), *subfolders(folder / "VID")] if _top(folder) else []
    for places in (lists, inner):
        if (
            len(splits := {place.stem: place for place in places if place.stem.lower() in SPLITS})
            > 1
        ):
            raise SeveralSplits(path, splits)
    return list(_documents(folder, _DEPTH if _top(folder) else 0))


def _image_folders(labels: Path) -> list[Path]:
    if top := _top(labels):
        return [labels, *(top.parent / name / labels.relative_to(top) for name in _IMAGE_FOLDERS)]
    return [labels, labels / "images", labels.parent / "images"]


def _listed_classes(root: Path) -> list[str]:
    """CVAT's labelmap.txt has a line `name:colour:parts:actions` for each class."""
    lines = read_text(path).split("\n") if (path := root / "labelmap.txt").is_file() else []
    names = (line.partition(":")[0].strip() for line in lines if not line.startswith("#"))
    return [name for name in names if name not in ("", "background")]


def _box(path: Path, item: Element, class_ids: dict[str, int]) -> Box:
    def values(shape: str, *keys: str) -> list[float]:
        return [number(item.findtext(f"{shape}/{key}"), f"<{shape}>'s {key}") for key in keys]

    def attribute(name: str) -> str:  # as CVAT adds them
        return text(item, f"attributes/attribute[name='{name}']/value")

    with reading(path, item):
        if item.find("bndbox") is None and item.find("robndbox") is not None:
            x, y, width, height, angle = values("robndbox", "cx", "cy", "w", "h", "angle")
            box = around_box(x - width / 2, y - height / 2, width, height, math.degrees(angle))
        else:
            left, top, right, bottom = values("bndbox", "xmin", "ymin", "xmax", "ymax")
            degrees = number(attribute("rotation") or 0, "rotation")
            box = around_box(left, top, right - left, bottom - top, degrees)
        if not (name := text(item, "name")):
            raise ValueError("the object has no <name>")
        track = integer(text(item, "trackid") or attribute("track_id") or -1, "the track id")
        difficult = text(item, "difficult").lower() in ("1", "true")
        return Box(
            0, box, class_ids.setdefault(name, len(class_ids)), 1.0, max(track, -1), difficult
        )
