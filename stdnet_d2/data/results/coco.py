"""Results as a COCO list. Ours name their video and class; plain ones need their dataset."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Any

from ...files import GrowingFile
from ...limits import MAX_CLASS
from ...structures import ANY_CLASS, SAVED_DECIMALS, AddBoxes, BoxTable, Dataset, Results, Video
from ...video.frames import ImageFiles
from ..class_names import class_name, match_by_number
from ..parsing.json_entries import Entry, bbox, each, look_up, track_id
from ..parsing.values import Box, frame_index, integer, number, table_of
from .pairing import frames_by_image_name


def read(path: Path, entries: Any, dataset: Dataset | None, classes: Sequence[str]) -> Results:
    """`classes` are those that the result's note lists; the entries may name more."""
    place = f"{path}: detections"
    categories: dict[tuple[int, str | None], None] = {}
    each(entries, place, lambda entry: categories.setdefault(_category(entry)))
    names, class_ids = _classes(list(categories), dataset, classes)
    is_plain = not any("video" in entry for entry in entries)
    images = _images(dataset) if dataset and any("video" not in e for e in entries) else {}
    found: dict[str, list[Box]] = defaultdict(list)
    tracks: dict[str, int] = {}

    def add(entry: Entry) -> None:
        if "video" in entry:
            video, frame = str(entry["video"]), frame_index(entry["frame_id"])
        elif images:
            video, frame = look_up(images, entry["image_id"], "image_id")
        else:
            raise ValueError("an image_id says nothing without the COCO labels that define it")
        if (category := _category(entry)) not in class_ids:
            raise ValueError(f"category_id {category[0]} is not defined in the labels")
        score, track = number(entry["score"], "score"), track_id(entry, tracks)
        found[video].append(Box(frame, bbox(entry), class_ids[category], score, track))

    each(entries, place, add)
    if is_plain:
        # A plain file covers the whole dataset: an image that it leaves out has no detections.
        videos = dataset.videos if dataset else ()
        covered = [video.name for video in videos if video.image_ids or entries]
        is_ours = path.stem in covered or not covered or (classes and not entries)
        for name in [path.stem] if is_ours else covered:
            found.setdefault(name, [])
    return Results({name: table_of(boxes) for name, boxes in found.items()}, names)


def _category(entry: Entry) -> tuple[int, str | None]:
    category = integer(entry["category_id"], "category_id")
    return category, str(entry["category"]) if "category" in entry else None


def _classes(
    categories: Sequence[tuple[int, str | None]], dataset: Dataset | None, noted: Sequence[str]
) -> tuple[list[str], dict[tuple[int, str | None], int]]:
    """The class names, if the entries give them, and the class id of each usable category."""
    class_ids = {pair: ANY_CLASS for pair in categories if pair[0] == -1}
    classed = sorted((pair for pair in categories if pair[0] != -1), key=lambda pair: pair[0])
    names = list(dict.fromkeys([*noted, *(name for _, name in classed if name is not None)]))
    is_named = all(name is not None for _, name in classed)
    if is_named and not match_by_number(names, dataset.classes if dataset else ()):
        index_of = {name: index for index, name in enumerate(names)}
        return names, class_ids | {pair: index_of[str(pair[1])] for pair in classed}
    known = {id_: index for index, id_ in enumerate(dataset.category_ids or ())} if dataset else {}
    first = 0 if classed and classed[0][0] == 0 else 1  # Ultralytics has counted from either
    for category, name in classed:
        if category in known:
            class_ids[category, name] = known[category]
        elif (name is not None or not known) and 0 <= category <= MAX_CLASS:
            class_ids[category, name] = category - first
    return [], class_ids


def _images(dataset: Dataset) -> dict[Any, tuple[str, int]]:
    """The video and frame of each image id. Ultralytics takes an image's name for its id."""
    by_name = frames_by_image_name(dataset)
    by_id = {i: (v.name, frame) for v in dataset.videos for frame, i in (v.image_ids or {}).items()}
    by_number = {int(name): place for name, place in by_name.items() if name.isdecimal()}
    as_text = {str(id_): place for id_, place in by_id.items()}
    return {**as_text, **by_name, **(by_id or by_number)}


@contextmanager
def writer(
    path: Path, video: Video, classes: Sequence[str], category_ids: Sequence[int] | None
) -> Iterator[AddBoxes]:
    image_ids, name = video.image_ids or _photo_id(video), json.dumps(video.name)
    category_of = dict(enumerate(category_ids or ())) | {ANY_CLASS: -1}
    separator = ""

    def add(boxes: BoxTable, size: tuple[int, int] | None = None) -> None:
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
        file.append(separator + ",\n".join(entries))
        separator = ",\n"

    with closing(GrowingFile(path, "[", "]\n")) as file:
        yield add


def _photo_id(video: Video) -> dict[int, int]:
    """An id that no other photo has, so that the results of many can be joined in one list."""
    if not isinstance(video.frames, ImageFiles) or list(video.frames.files) != [0]:
        return {}
    if re.fullmatch(r"[0-9]{1,15}", video.name):  # as in COCO's own files
        return {0: int(video.name)}
    # Six bytes stay exact in readers that keep every number as a float.
    return {0: int.from_bytes(blake2b(os.fsencode(video.name), digest_size=6).digest(), "big")}
