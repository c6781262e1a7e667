"""COCO and COCO-VID labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...structures import Dataset, Video
from ..parsing.folders import SeveralSplits, label_documents, uniquely_named
from ..parsing.json_entries import Entry, attributes, bbox, each, insert, look_up, track_id
from ..parsing.shapes import around_box, around_point, around_points
from ..parsing.text import checked_class_names, read_json
from ..parsing.values import Box, frame_index, frame_size, integer, number, table_of
from ..pictures import Picture, as_videos
from .coco_media import Media

LAYOUT = "COCO or COCO-VID: a .json file, with its images or videos beside it or one folder up"


@dataclass
class _Clip:
    title: str
    video_file: str | None  # None for an image that belongs to no stated video
    size: tuple[int, int] | None = None
    image_files: dict[int, str] = field(default_factory=dict)
    image_ids: dict[int, int | str] = field(default_factory=dict)
    boxes: list[Box] = field(default_factory=list)


def matches(path: Path) -> bool:
    return bool(label_documents(path, ".json"))


def read_dataset(path: Path, image_root: Path | None = None) -> Dataset:
    file, *others = label_documents(path, ".json") or [path]
    if others:
        raise SeveralSplits(path, {part.stem: part for part in [file, *others]})
    media = Media([image_root]) if image_root else Media.near(file)
    return from_document(read_json(file), str(file), media)


def from_document(document: Any, source: str, media: Media) -> Dataset:
    if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
        raise InputError(f"{source}: not COCO labels, which have images, annotations, categories")
    names = _class_names(document, source)
    class_ids = {category: index for index, category in enumerate(names)}
    videos: dict[Any, Entry] = {}
    clips: dict[tuple[str, Any], _Clip] = {}
    places: dict[Any, tuple[_Clip, int]] = {}
    tracks: dict[str, int] = {}

    def add_image(entry: Entry) -> None:
        file_name = str(entry.get("file_name", "")).replace("\\", "/")
        key, clip, frame = _clip_of(entry, file_name, videos)
        clip = clips.setdefault(key, clip)
        clip.size = clip.size or frame_size(entry.get("width"), entry.get("height"))
        insert(places, entry["id"], (clip, frame), "id")
        insert(clip.image_ids, frame, entry["id"], "frame")
        clip.image_files[frame] = file_name

    def add_annotation(entry: Entry) -> None:
        clip, frame = look_up(places, entry["image_id"], "image_id")
        class_id = look_up(class_ids, integer(entry["category_id"], "category_id"), "category_id")
        ignore = any(number(entry.get(key) or 0, key) for key in ("iscrowd", "ignore"))
        # CVAT marks every mask as a crowd, and gives only its own annotations `occluded`.
        ignore &= not (
            "occluded" in attributes(entry) and isinstance(entry.get("segmentation"), dict)
        )
        clip.boxes.append(Box(frame, _box(entry), class_id, 1.0, track_id(entry, tracks), ignore))

    each(
        document.get("videos") or [],
        f"{source}: videos",
        lambda e: insert(videos, e["id"], e, "id"),
    )
    each(document["images"], f"{source}: images", add_image)
    each(document.get("annotations", []), f"{source}: annotations", add_annotation)
    classes = checked_class_names(list(names.values()), source)
    records = uniquely_named(list(_videos(list(clips.values()), media)))
    return Dataset(source, classes, records, "coco", tuple(names))


def _class_names(document: Entry, source: str) -> dict[int, str]:
    """By rising id, without the parent of all classes that Roboflow puts first."""
    entries: dict[int, Entry] = {}
    names: dict[int, str] = {}

    def add(entry: Entry) -> None:
        insert(entries, category := integer(entry["id"], "id"), entry, "id")
        names[category] = "" if entry["name"] is None else str(entry["name"])

    each(document["categories"], f"{source}: categories", add)
    if len(names) > 1:
        first, *others = sorted(names)
        is_parent = all(entries[other].get("supercategory") == names[first] for other in others)
        if is_parent and entries[first].get("supercategory") == "none":
            used: list[Any] = []
            boxes = document.get("annotations", [])
            each(boxes, f"{source}: annotations", lambda box: used.append(box["category_id"]))
            if first not in used:
                del names[first]
    return dict(sorted(names.items()))


def _box(entry: Entry) -> list[float]:
    """Where `bbox` is missing or has no size, the outline or the keypoints stand in."""
    box = bbox(entry) if entry.get("bbox") else None
    if box is None or not any(box[2:]):
        if isinstance(outlines := entry.get("segmentation"), list) and outlines:
            values = [
                number(value, "a value of segmentation") for part in outlines for value in part
            ]
            return around_points(list(zip(values[::2], values[1::2], strict=False)))
        values = [number(value, "a value of keypoints") for value in entry.get("keypoints") or ()]
        marked = [values[i - 2 : i] for i in range(2, len(values), 3) if values[i]]
        if marked:
            return around_points(marked) if len(marked) > 1 else around_point(*marked[0])
    left, top, width, height = box or bbox(entry)
    if min(width, height) < 0:
        raise ValueError(f"bbox {box} has a negative width or height")
    degrees = number(attributes(entry).get("rotation") or 0, "rotation")
    return around_box(left, top, width, height, degrees) if degrees else [left, top, width, height]


def _clip_of(
    image: Entry, file_name: str, videos: dict[Any, Entry]
) -> tuple[tuple[str, Any], _Clip, int]:
    """A key for the image's clip, that clip while still empty, and the image's frame in it."""
    if image.get("video_id") not in (None, -1):
        key = image["video_id"]
        video = look_up(videos, key, "video_id") if videos else {}
    elif image.get("video") not in (None, ""):
        key, video = image["video"], {}
    else:
        return ("image", image["id"]), _Clip(file_name or str(image["id"]), None), 0
    title = str(video.get("name") or video.get("file_name") or key)
    frame = frame_index(image["frame_number" if "frame_number" in image else "frame_id"])
    return ("video", key), _Clip(title, str(video.get("file_name") or title)), frame


def _videos(clips: list[_Clip], media: Media) -> Iterator[Video]:
    pictures = []
    media.expect([name for clip in clips for name in clip.image_files.values()])
    for clip in clips:
        boxes = table_of(clip.boxes)
        if clip.video_file is None:
            file = media.image(clip.image_files[0])
            pictures.append(Picture(clip.title, file, boxes, clip.size, clip.image_ids[0]))
        else:
            frames = media.frames(clip.title, clip.video_file, clip.image_files)
            yield Video(
                clip.title, boxes, frames, clip.size, clip.image_ids, sorted(clip.image_ids)
            )
    yield from as_videos(pictures, media.label_file and media.label_file.parent)
