"""Label Studio's JSON and JSON-MIN exports, of images and of videos."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from urllib.parse import unquote

from ...errors import InputError
from ...structures import ANY_OBJECT, BoxTable, Dataset, Video
from ...video.frame_files import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from ...video.video_file import VideoFile
from ..class_names import renumbered
from ..keyframes import Keyframe, filled, require_few_enough
from ..parsing.folders import label_documents, locate, starts_with, uniquely_named
from ..parsing.json_entries import Entry, each
from ..parsing.shapes import around_ellipse, around_point, around_points
from ..parsing.text import checked_class_names, read_json
from ..parsing.values import Box, frame_index, frame_size, number, table_of
from ..pictures import Picture, as_videos

LAYOUT = "Label Studio: an exported .json file, with its images or videos beside it"
_FOLDERS = ("", "images", "videos", "upload", "media", "../images", "../videos")
_SHAPE_KEYS = {"x", "points", "sequence", "rle"}
Size = tuple[int, int]


def matches(path: Path) -> bool:
    documents = label_documents(path, ".json")
    # Of the JSON lists, results are the other kind; their entries have an image_id.
    return len(documents) == 1 and starts_with(
        documents[0], rb'(?s)^\W*?\[\s*\{(?!.{0,300}"image_id")'
    )


def read_dataset(path: Path) -> Dataset:
    (file,) = label_documents(path, ".json")
    roots = [file.parent / folder for folder in _FOLDERS]
    class_ids: dict[str, int] = {}
    videos: list[Video] = []
    pictures: list[Picture] = []

    def add_task(task: Entry) -> None:
        if (regions := _regions(task)) is None:
            return
        name = _media_name(task.get("data", task))
        # An upload is stored under its own name, behind eight random digits.
        original = re.sub(r"(^|/)[0-9a-f]{8}-(?=[^/]*$)", r"\1", name)
        media = next(
            (m for m in (locate(name, roots), locate(original, roots)) if m and isfile(m)), None
        )
        classes = [class_ids.setdefault(_label(region), len(class_ids)) for region in regions]
        if Path(name).suffix.lower() not in VIDEO_SUFFIXES:
            boxes = [Box(0, _box(r, _size(r)), c) for r, c in zip(regions, classes, strict=True)]
            size = _size(regions[0]) if regions else None
            pictures.append(
                Picture(media.name if media else original, media, table_of(boxes), size)
            )
        elif media is None:
            raise ValueError(
                f"its boxes are percentages of {Path(original).name}; put it beside {file.name}"
            )
        else:
            frames = VideoFile(media)
            videos.append(Video(media.name, _tracks(regions, classes, frames, file), frames))

    each(read_json(file), f"{file}: tasks", add_task)
    if not class_ids:
        raise InputError(f"{file}: no task has a box, a polygon, an ellipse or a point")
    classes = sorted(class_ids)  # the export does not keep the project's order
    videos += as_videos(pictures)
    videos = [replace(v, labels=renumbered(v.labels, list(class_ids), classes)) for v in videos]
    return Dataset(
        str(file), checked_class_names(classes, file), uniquely_named(videos), "label-studio"
    )


def _regions(task: Entry) -> list[Entry] | None:
    """Each shape with its labels and its image's size; None if nobody has labelled the task."""
    if "data" not in task:  # JSON-MIN
        lists = (value for value in task.values() if isinstance(value, list))
        return [
            r for items in lists for r in items if isinstance(r, dict) and _SHAPE_KEYS & r.keys()
        ]
    done = [
        a
        for a in task.get("annotations") or task.get("completions") or ()
        if not a.get("was_cancelled")
    ]
    if not done:
        return None
    chosen = next((a for a in done if a.get("ground_truth")), done[-1])
    regions: dict[object, Entry] = {}
    for index, item in enumerate(chosen["result"]):  # a shape and its label may be two items
        size = {key: item[key] for key in ("original_width", "original_height") if key in item}
        regions.setdefault(item.get("id", index), {}).update(item.get("value", {}), **size)
    return [region for region in regions.values() if _SHAPE_KEYS & region.keys()]


def _media_name(data: Entry) -> str:
    """Local storage is addressed as /data/local-files/?d=<path>. Addresses are never opened."""
    for value in data.values():
        if isinstance(value, str):
            name = unquote(value.rpartition("?d=")[2].partition("?")[0])
            if Path(name).suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
                return name
    if data.get("image"):
        return str(data["image"])
    raise ValueError("the task names no image or video file")


def _label(region: Entry) -> str:
    lists = (value for key, value in region.items() if key.endswith("labels") and value)
    return str(next(iter(next(lists, [ANY_OBJECT]))))


def _size(region: Entry) -> Size:
    if (size := frame_size(region["original_width"], region["original_height"])) is None:
        raise ValueError("the image has no size")
    return size


def _box(shape: Entry, size: Size) -> list[float]:
    def pixels(across: object, down: object) -> tuple[float, float]:
        return number(across, "x") * size[0] / 100, number(down, "y") * size[1] / 100

    if "rle" in shape:
        raise ValueError("a brush mask has no box; draw boxes, polygons, ellipses or points")
    if "points" in shape:
        return around_points([pixels(*point) for point in shape["points"]])
    (x, y), degrees = pixels(shape["x"], shape["y"]), number(shape.get("rotation") or 0, "rotation")
    if "radiusX" in shape:
        return around_ellipse(x, y, *pixels(shape["radiusX"], shape["radiusY"]), degrees)
    if "height" not in shape:
        return around_point(x, y)
    # A rectangle turns about its first corner.
    width, height = pixels(shape["width"], shape["height"])
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [(a, b) for a in (0, width) for b in (0, height)]
    return around_points([(x + a * cos - b * sin, y + a * sin + b * cos) for a, b in corners])


def _tracks(regions: list[Entry], classes: list[int], frames: VideoFile, source: Path) -> BoxTable:
    tracks = [list(_keyframes(region, frames)) for region in regions]
    require_few_enough(tracks, source)
    tables = []
    for track, (keyframes, class_id) in enumerate(zip(tracks, classes, strict=True), 1):
        if keyframes:
            tables.append(BoxTable.of(*filled(keyframes)[:2], class_id, track=track))
    return BoxTable.concat(tables)


def _keyframes(region: Entry, frames: VideoFile) -> Iterator[Keyframe]:
    """Label Studio counts frames from 1 at its project's rate, which need not be the video's."""
    length = frames.indices[-1] + 1
    counted = number(region.get("framesCount") or length, "framesCount")
    scale = length / counted if abs(counted - length) > 2 else 1
    items = {
        min(frame_index(round((number(item["frame"], "frame") - 1) * scale)), length - 1): item
        for item in region["sequence"]
    }
    for frame in sorted(items):
        yield Keyframe(frame, box := _box(items[frame], frames.size))
        # A keyframe that is not enabled is still shown, and the object is gone from the next frame.
        if not items[frame].get("enabled", True) and frame + 1 not in items:
            yield Keyframe(frame + 1, box, visible=False)
    if items and items[frame].get("enabled", True) and frame < length - 1:
        yield Keyframe(length - 1, box)
