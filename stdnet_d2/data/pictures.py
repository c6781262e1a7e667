"""Putting images that were labelled one by one back into the videos that they came from."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..structures import BoxTable, Video
from ..video.frame_files import IMAGE_SUFFIXES, number_frames
from ..video.frames import FrameSource, ImageFiles
from ..video.image_sets import ImageSet, split_images
from ..video.video_file import VideoFile
from .parsing.folders import files, footage_near


class Picture(NamedTuple):
    name: str  # as the labels give it
    file: Path | None
    boxes: BoxTable  # whose frame column is not used
    size: tuple[int, int] | None = None
    image_id: int | str | None = None


def cvat_frame(name: str) -> int | None:
    """The frame's number, if this is CVAT's name for a frame of a video file."""
    found = re.fullmatch(r"frame_([0-9]{6})(\.\w+)?", name.rpartition("/")[2])
    return int(found[1]) if found else None


def as_videos(pictures: Sequence[Picture], home: Path | None = None) -> list[Video]:
    """A video for each run of frames, and one for each photo. Their names may repeat.

    A video gets all its frames that are on disk, and those among `pictures` are its labelled ones.
    `home` is the labels' folder, near which the video of an export without images may lie.
    """
    if home and (video := _export_without_images(pictures, home)):
        return [video]
    by_folder: dict[Path, dict[Path, Picture]] = defaultdict(dict)
    for picture in pictures:
        if picture.file:
            by_folder[picture.file.parent].setdefault(picture.file, picture)
    by_first_picture: dict[int, Video] = {}
    in_videos: set[int] = set()
    for folder, listed in by_folder.items():
        for name, images in _videos_in(folder, listed):
            if frames := {i: listed[path] for i, path in images.items() if path in listed}:
                by_first_picture[id(frames[min(frames)])] = joined(name, frames, ImageFiles(images))
                in_videos.update(map(id, frames.values()))
    return [
        by_first_picture.get(id(picture)) or _still(picture)
        for picture in pictures
        if id(picture) in by_first_picture or id(picture) not in in_videos
    ]


def joined(name: str, pictures: Mapping[int, Picture], frames: FrameSource | None) -> Video:
    """The video whose labelled frames these are."""
    order = sorted(pictures)
    labels = BoxTable.concat([pictures[frame].boxes for frame in order])
    counts = [len(pictures[frame].boxes) for frame in order]
    labels = replace(labels, frame=np.repeat(np.array(order, np.int64), counts))
    ids = {frame: id_ for frame in order if (id_ := pictures[frame].image_id) is not None}
    size = pictures[order[0]].size if order else None
    return Video(name, labels, frames, size, ids or None, order)


def _still(picture: Picture) -> Video:
    return joined(
        picture.name, {0: picture}, ImageFiles({0: picture.file}) if picture.file else None
    )


def _videos_in(folder: Path, listed: Mapping[Path, Picture]) -> Iterator[ImageSet]:
    images = files(folder, *IMAGE_SUFFIXES)
    if len(images) < 2:
        return
    with suppress(InputError):  # names that cannot number frames still do for photos
        found = [series for series in split_images(images) if len(series.files) > 1]
        tracks = [np.unique(p.boxes.track[p.boxes.track >= 0]) for p in listed.values()]
        is_tracked = len(np.unique(np.concatenate(tracks))) < sum(map(len, tracks))
        # The labels know better than a look at the pixels, which fast motion can mislead.
        if not found and (is_tracked or all(cvat_frame(p.name) is not None for p in images)):
            found = [ImageSet(folder.resolve().name, number_frames(images))]
        yield from found


def _export_without_images(pictures: Sequence[Picture], home: Path) -> Video | None:
    numbers = [None if picture.file else cvat_frame(picture.name) for picture in pictures]
    frames = {n: picture for n, picture in zip(numbers, pictures, strict=True) if n is not None}
    if not frames or len(frames) < len(pictures):
        return None
    if len(footage := footage_near(home)) == 1:
        return joined(footage[0].name, frames, VideoFile(footage[0]))
    folder = PurePosixPath(pictures[0].name).parent.name
    return joined(folder or home.resolve().name, frames, None)
