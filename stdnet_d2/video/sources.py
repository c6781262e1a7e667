"""From what a user names to frames: files, folders of footage, cameras and streams."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import NamedTuple

from ..errors import InputError
from .addresses import is_address, masked
from .frame_files import IMAGE_SUFFIXES, NOT_FOOTAGE, files_in, open_frames, subfolders, videos_in
from .frames import FrameSource, ImageFiles
from .image_sets import split_images
from .live import LiveSource
from .pages import ImagePages, has_pages
from .senders import Camera, NetworkStream

_NAMED_FILES = 3
logger = logging.getLogger(__name__)


class Footage(NamedTuple):
    name: str
    place: str  # its folder's name, which tells it from others of that name
    frames: FrameSource


def open_source(source: str | int | os.PathLike) -> FrameSource:
    """One video: a file, a folder of frames, a camera's number or a stream's address."""
    return open_live(str(source), Event()) or open_frames(existing_path(str(source)))


def open_live(argument: str, stop: Event, timeout: float | None = None) -> LiveSource | None:
    """The camera or stream that `argument` names, if it does. Nothing is connected yet."""
    if is_address(argument):
        return NetworkStream(argument, stop, timeout)
    if re.fullmatch(r"\d{1,3}", argument, re.A) and not os.path.exists(argument):
        return Camera(int(argument), stop, timeout)
    device = re.fullmatch(r"/dev/video(\d{1,3})", os.path.realpath(argument))
    return Camera(int(device[1]), stop, timeout) if device else None


def existing_path(argument: str) -> Path:
    if not os.path.exists(argument):
        raise InputError(f"{masked(argument)}: no such file or folder")
    return Path(os.path.abspath(argument))


def places_in(path: Path) -> list[Path]:
    """The video files in and the folders of images in or just under `path`, or that file itself."""
    if not path.is_dir():
        return [path]
    if (path / "videos").is_dir():
        return places_in(path / "videos")
    videos, images = videos_in(path), files_in(path, IMAGE_SUFFIXES)
    if len(images) <= len(videos):  # thumbnails, unless they move
        videos, images = videos + list(filter(has_pages, images)), []
    _warn_of_others(path, [*videos, *images])
    found = [path] * bool(images) + videos
    for folder in subfolders(path):
        if (folder / "img1").is_dir():  # MOTChallenge
            found.append(folder / "img1")
        elif folder.name in ("images", "sequences") and subfolders(folder):
            found += places_in(folder)
        else:
            found += [folder] * bool(files_in(folder, IMAGE_SUFFIXES))
            if videos_in(folder):
                logger.warning("%s: its videos are read only if it is named too", folder)
    if not found:
        raise InputError(f"{path}: holds no videos and no frames")
    return found


def footage_at(place: Path, as_video: bool = False) -> list[Footage]:
    """What one of `places_in` holds. With `as_video`, a folder's images are all frames."""
    if not place.is_dir():
        return [Footage(place.stem, place.parent.name, open_frames(place))]
    top = place.parent if place.name == "img1" else place
    images = {path: has_pages(path) for path in files_in(place, IMAGE_SUFFIXES)}
    found = [Footage(path.stem, top.name, ImagePages(path)) for path in images if images[path]]
    single = [path for path in images if not images[path]]
    is_in_dataset = place.name == "img1" or place.parent.name in ("videos", "sequences")
    if (as_video or is_in_dataset) and not found:
        return [Footage(top.name, top.parent.name, open_frames(place))]
    sets = split_images(single)
    if (photos := sum(len(files) == 1 for _, files in sets)) > 1:
        advice = "if they are frames of one video, give its rate with --fps"
        logger.warning("%s: %d images are read as separate photos; %s", place, photos, advice)
    for name, files in sets:
        above = place.parent if name == place.name else place
        found.append(Footage(name, above.name, ImageFiles(files)))
    return found


def _warn_of_others(folder: Path, taken: Sequence[Path]) -> None:
    others = sorted(
        path.name
        for path in set(folder.iterdir()).difference(taken)
        if path.name[0] != "." and path.suffix.lower() not in NOT_FOOTAGE and not path.is_dir()
    )
    if others:
        more = f" and {len(others) - _NAMED_FILES} more" * (len(others) > _NAMED_FILES)
        names = ", ".join(others[:_NAMED_FILES]) + more
        logger.warning("%s: passed over as no video, or as a preview: %s", folder, names)
