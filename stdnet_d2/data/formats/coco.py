"""COCO and COCO-VID, as labels and as results."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from os.path import isdir, isfile
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files import atomic_path
from ...limits import MAX_CLASS
from ...structures import ANY_CLASS, SAVED_DECIMALS, AddBoxes, BoxTable, Dataset, Video
from ...video.frame_files import VIDEO_SUFFIXES
from ...video.frames import FrameSource, ImageFiles
from .folders import files, label_documents, stays_near, unique_names
from .named_boxes import (
    Box,
    ListedFrames,
    class_ids_by_name,
    class_name,
    frame_index,
    frame_size,
    integer,
    number,
    table_of,
)
from .text import checked_class_names, read_json

LAYOUT = "COCO or COCO-VID: a .json file, with its images or videos beside it or one folder up"

Entry = dict[str, Any]
MediaCheck = Callable[[Path, str], bool]  # whether a file name may be opened from a folder
_FIRST_NAMED_TRACK = 10**9  # ids such as UUIDs get numbers clear of the numeric ones


@dataclass
class _Clip:
    title: str
    video_file: str | None  # None for a still image
    size: tuple[int, int] | None = None
    image_files: dict[int, str] = field(default_factory=dict)
    image_ids: dict[int, int | str] = field(default_factory=dict)
    boxes: list[Box] = field(default_factory=list)


def matches(path: Path) -> bool:
    return bool(label_documents(path, ".json"))


def read_dataset(path: Path, image_root: Path | None = None) -> Dataset:
    file, *others = label_documents(path, ".json") or [path]
    if others:
        names = ", ".join(str(other) for other in [file, *others][:8])
        raise InputError(f"{path}: holds several JSON files; name one of {names}")
    if image_root:
        return from_document(read_json(file), str(file), [image_root])
    return from_document(read_json(file), str(file), _media_roots(file), partial(_is_near, file))


def from_document(
    document: Any, source: str, roots: Sequence[Path], allowed: MediaCheck = lambda *_: True
) -> Dataset:
    """The dataset in parsed COCO. File names are looked up under each of `roots`."""
    if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
        raise InputError(f"{source}: not COCO labels, which have images, annotations, categories")
    names: dict[int, str] = {}
    videos: dict[Any, Entry] = {}
    clips: dict[tuple[str, Any], _Clip] = {}
    places: dict[Any, tuple[_Clip, int]] = {}
    tracks: dict[str, int] = {}

    def add_category(entry: Entry) -> None:
        _insert(names, integer(entry["id"], "id"), str(entry["name"]), "id")

    def add_image(entry: Entry) -> None:
        file_name = str(entry.get("file_name", "")).replace("\\", "/")
        key, clip, frame = _clip_of(entry, file_name, videos)
        clip = clips.setdefault(key, clip)
        clip.size = clip.size or frame_size(entry.get("width"), entry.get("height"))
        _insert(places, entry["id"], (clip, frame), "id")
        _insert(clip.image_ids, frame, entry["id"], "frame")
        clip.image_files[frame] = file_name

    def add_annotation(entry: Entry) -> None:
        clip, frame = _look_up(places, entry["image_id"], "image_id")
        class_id = _look_up(class_ids, integer(entry["category_id"], "category_id"), "category_id")
        if min((xywh := _bbox(entry))[2:]) < 0:
            raise ValueError(f"bbox {xywh} has a negative width or height")
        ignore = any(number(entry.get(key) or 0, key) for key in ("iscrowd", "ignore"))
        clip.boxes.append(Box(frame, xywh, class_id, 1.0, _track(entry, tracks), ignore))

    _each(document["categories"], f"{source}: categories", add_category)
    class_ids = {category: index for index, category in enumerate(sorted(names))}
    _each(
        document.get("videos") or [],
        f"{source}: videos",
        lambda entry: _insert(videos, entry["id"], entry, "id"),
    )
    _each(document["images"], f"{source}: images", add_image)
    _each(document.get("annotations", []), f"{source}: annotations", add_annotation)

    roots = [root for root in roots if isdir(root)]
    footage = {p.stem: p for root in reversed(roots) for p in files(root, *VIDEO_SUFFIXES)}
    titles = unique_names([clip.title for clip in clips.values()])
    records = tuple(
        Video(name, table_of(c.boxes), _frames(c, roots, footage, allowed), c.size, c.image_ids)
        for name, c in zip(titles, clips.values(), strict=True)
    )
    classes = checked_class_names([names[category] for category in class_ids], source)
    return Dataset(source, classes, records, "coco", tuple(class_ids))


def read_results(path: Path, entries: Any, dataset: Dataset | None) -> dict[str, BoxTable]:
    """A list of detections. Ours name their video and class; plain ones need the dataset."""
    videos = dataset.videos if dataset else ()
    places = {i: (v.name, frame) for v in videos for frame, i in (v.image_ids or {}).items()}
    category_ids = dataset.category_ids if dataset else None
    class_ids = {category: index for index, category in enumerate(category_ids or ())}
    names: dict[str, None] = {}
    _each(entries, f"{path}: detections", lambda e: names.setdefault(str(e.get("category", ""))))
    named_ids = class_ids_by_name(list(names), dataset)
    found: dict[str, list[Box]] = defaultdict(list)
    tracks: dict[str, int] = {}

    def add(entry: Entry) -> None:
        if "video" in entry:
            video, frame = str(entry["video"]), frame_index(entry["frame_id"])
        elif places:
            video, frame = _look_up(places, entry["image_id"], "image_id")
        else:
            raise ValueError("an image_id says nothing without the COCO labels that define it")
        category = integer(entry["category_id"], "category_id")
        if category == -1:
            class_id = ANY_CLASS
        elif named_ids and "category" in entry:
            class_id = named_ids[str(entry["category"])]
        elif class_ids and ("category" not in entry or category in class_ids):
            class_id = _look_up(class_ids, category, "category_id")
        elif category > MAX_CLASS:
            raise ValueError(f"category_id {category} is past the limit of {MAX_CLASS:,}")
        else:
            class_id = max(category - 1, ANY_CLASS)
        score = number(entry["score"], "score")
        found[video].append(Box(frame, _bbox(entry), class_id, score, _track(entry, tracks)))

    _each(entries, f"{path}: detections", add)
    if not any("video" in entry for entry in entries):
        # A plain file covers the whole dataset: an image that it leaves out has no detections.
        covered = [video.name for video in videos if video.image_ids]
        for name in [path.stem] if path.stem in covered or not covered else covered:
            found.setdefault(name, [])
    return {name: table_of(boxes) for name, boxes in found.items()}


@contextmanager
def result_writer(
    path: Path, video: Video, classes: Sequence[str], category_ids: Sequence[int] | None
) -> Iterator[AddBoxes]:
    image_ids, name = video.image_ids or {}, json.dumps(video.name)
    category_of = dict(enumerate(category_ids or ())) | {ANY_CLASS: -1}
    separator = ""

    def add(boxes: BoxTable) -> None:
        nonlocal separator
        categories = {
            c: f'"category_id":{category_of.get(c, c + 1)},'
            f'"category":{json.dumps(class_name(classes, c))}'
            for c in set(boxes.class_id.tolist())
        }
        images = {
            frame: f'"image_id":{json.dumps(image_ids.get(frame, frame + 1))},'
            f'"video":{name},"frame_id":{frame}'
            for frame in set(boxes.frame.tolist())
        }
        columns = (
            boxes.frame,
            boxes.class_id,
            *boxes.xywh.round(SAVED_DECIMALS).T,
            boxes.score,
            boxes.track,
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        entries = (
            f'{{{images[frame]},{categories[c]},"bbox":[{x:.10g},{y:.10g},{w:.10g},{h:.10g}],'
            f'"score":{score:.9g},"track_id":{track}}}'
            for frame, c, x, y, w, h, score, track in rows
        )
        file.write(separator + ",\n".join(entries))
        separator = ",\n"

    with atomic_path(path) as scratch, scratch.open("w") as file:
        file.write("[")
        yield add
        file.write("]\n")


def _each(entries: Any, place: str, take: Callable[[Entry], Any]) -> None:
    """Pass each object of a JSON list to `take`, and name the one that it fails on."""
    if not isinstance(entries, list):
        raise InputError(f"{place} must be a list")
    for index, entry in enumerate(entries):
        try:
            if not isinstance(entry, dict):
                raise ValueError("not an object")
            take(entry)
        except KeyError as error:
            raise InputError(f"{place}[{index}] has no {error}") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"{place}[{index}]: {error}") from error


def _insert(table: dict[Any, Any], key: Any, value: Any, what: str) -> None:
    if key in table:
        raise ValueError(f"{what} {key!r} is used twice")
    table[key] = value


def _look_up(table: dict[Any, Any], key: Any, what: str) -> Any:
    if key not in table:
        raise ValueError(f"{what} {key!r:.40} is not defined in the labels")
    return table[key]


def _bbox(entry: Entry) -> list[float]:
    if not isinstance(bbox := entry["bbox"], list) or len(bbox) != 4:
        raise ValueError("bbox must be [x, y, width, height]")
    return [number(value, "a value of bbox") for value in bbox]


def _track(entry: Entry, named: dict[str, int]) -> int:
    keys = ("instance_id", "id_track", "track_id")
    value = next((entry[key] for key in keys if entry.get(key) is not None), -1)
    if isinstance(value, str) and not value.removeprefix("-").isdecimal():
        return named.setdefault(value, _FIRST_NAMED_TRACK + len(named))
    return max(integer(value, "the track id"), -1)


def _clip_of(
    image: Entry, file_name: str, videos: dict[Any, Entry]
) -> tuple[tuple[str, Any], _Clip, int]:
    """A key for the image's clip, that clip while still empty, and the image's frame in it."""
    if image.get("video_id") not in (None, -1):
        key = image["video_id"]
        video = _look_up(videos, key, "video_id") if videos else {}
    elif image.get("video") not in (None, ""):
        key, video = image["video"], {}
    else:
        return ("image", image["id"]), _Clip(file_name or str(image["id"]), None), 0
    title = str(video.get("name") or video.get("file_name") or key)
    frame = frame_index(image["frame_number" if "frame_number" in image else "frame_id"])
    return ("video", key), _Clip(title, str(video.get("file_name") or title)), frame


def _media_roots(file: Path) -> list[Path]:
    """Where datasets keep media; instances_val2017.json belongs with val2017/, for one."""
    here, split = file.absolute().parent, file.stem.rpartition("_")[2]
    inner = (split, f"images/{split}", file.stem, "", "images", "frames", "sequences", "videos")
    return [base / folder for base in (here, here.parent) for folder in inner]


def _is_near(file: Path, folder: Path, name: str) -> bool:
    plain = ".." not in name and ":" not in name and name[:1] != "/"  # nearly all, and quick to see
    return plain or stays_near(folder / name, file)


def _frames(
    clip: _Clip, roots: Sequence[Path], footage: dict[str, Path], allowed: MediaCheck
) -> FrameSource | None:
    names = clip.image_files
    folders = [
        *roots,
        *(r / clip.title for r in roots if clip.video_file and allowed(r, clip.title)),
    ]
    # Two probes, so that one missing image does not hide the rest.
    for probe in dict.fromkeys([names[min(names)], names[max(names)]]):
        for folder in folders:
            is_image = isfile(folder / probe) and Path(probe).suffix.lower() not in VIDEO_SUFFIXES
            if is_image and all(allowed(folder, name) for name in names.values()):
                return ImageFiles({frame: folder / name for frame, name in names.items()})
    if clip.video_file is None:
        return None
    named = (root / clip.video_file for root in roots if allowed(root, clip.video_file))
    path = next(filter(isfile, named), footage.get(Path(clip.video_file).name))
    return ListedFrames(path, sorted(names)) if path else None
