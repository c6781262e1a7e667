"""Finding a result's frames in a dataset that groups the same images in another way.

A folder of images may be one video to the detector and many stills to the labels, or the reverse.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...structures import BoxTable, Dataset, Video
from ...video.frame_files import IMAGE_SUFFIXES, number_frames
from ...video.frames import ImageFiles
from ..parsing.folders import files

Place = tuple[str, int]  # a video's name, and a frame of it


def image_files(video: Video) -> dict[int, Path]:
    return video.frames.files if isinstance(video.frames, ImageFiles) else {}


def frames_by_image_name(dataset: Dataset) -> dict[str, Place]:
    """The place of each image whose name, without its suffix, no other image has."""
    places = _frames_by_image(dataset)
    uses = Counter(path.stem for path in places)
    return {path.stem: place for path, place in places.items() if uses[path.stem] == 1}


def in_videos_of(dataset: Dataset, results: dict[str, BoxTable]) -> dict[str, BoxTable]:
    """Results named after one of the dataset's images, or their folder, go to the right videos."""
    known = {video.name for video in dataset.videos}
    if results.keys() <= known:
        return results
    by_image, by_name = _frames_by_image(dataset), frames_by_image_name(dataset)
    folders = defaultdict(list)
    for folder in {path.parent for path in by_image}:
        folders[folder.resolve().name].append(folder)
    parts: dict[str, list[BoxTable]] = defaultdict(list)
    for name, table in results.items():
        if name not in known and name in by_name and not table.frame.any():
            places = {0: by_name[name]}
        elif name not in known and len(folders[name]) == 1:
            images = number_frames(files(folders[name][0], *IMAGE_SUFFIXES))
            places = {frame: by_image[path] for frame, path in images.items() if path in by_image}
        else:
            parts[name].append(table)
            continue
        rows_of = dict(table.rows_by_frame())
        for frame, (video, own_frame) in places.items():
            if video in results:
                raise InputError(f"the results {name!r} and {video!r} cover the same images")
            boxes = table[rows_of.get(frame, slice(0))]
            parts[video].append(replace(boxes, frame=np.full(len(boxes), own_frame)))
    return {name: BoxTable.concat(tables) for name, tables in parts.items()}


def _frames_by_image(dataset: Dataset) -> dict[Path, Place]:
    return {path: (v.name, frame) for v in dataset.videos for frame, path in image_files(v).items()}
