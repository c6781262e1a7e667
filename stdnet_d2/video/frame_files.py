"""Finding the videos and images in a folder, and numbering frames by their file names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..limits import MAX_FRAME
from .frames import FrameSource, ImageFiles
from .pages import ImagePages, has_pages
from .video_file import VideoFile

VIDEO_SUFFIXES = {
    *(".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".gif", ".h264", ".h265", ".hevc"),
    *(".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf"),
    *(".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
}
IMAGE_SUFFIXES = {
    *(".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
}
# What often lies beside footage. Any other file is opened, to see whether it is a video.
NOT_FOOTAGE = {
    *(".cache", ".csv", ".db", ".html", ".ini", ".json", ".log", ".md", ".names", ".srt", ".thm"),
    *(".times", ".txt", ".xml", ".yaml", ".yml"),
}


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """The visible files with one of the suffixes, in any letter case; 2.jpg before 10.jpg."""
    found = (p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != ".")
    return sorted(found, key=lambda p: natural_key(p.stem))


def subfolders(folder: Path) -> list[Path]:
    inside = folder.iterdir() if folder.is_dir() else ()
    return sorted(p for p in inside if p.is_dir() and not p.name.startswith((".", "__MACOSX")))


def videos_in(folder: Path) -> list[Path]:
    """The video files, whatever their suffixes, but not a camera's small copies of the others."""
    usual = [path for path in files_in(folder, VIDEO_SUFFIXES) if not path.is_dir()]
    stems, known = {path.stem for path in usual}, VIDEO_SUFFIXES | IMAGE_SUFFIXES | NOT_FOOTAGE
    others = files_in(folder, {path.suffix.lower() for path in folder.iterdir()} - known)
    return usual + [path for path in others if path.stem not in stems and _is_video(path)]


def _is_video(path: Path) -> bool:
    try:
        return len(list(islice(VideoFile(path).read(), 2))) == 2
    except (InputError, ImportError):
        return False


def number_frames(files: Sequence[Path], first: int | None = None) -> dict[int, Path]:
    """Give sorted frame files their indices.

    Names that differ only in one number keep it, so a missing file shifts nothing. Unless `first`
    is given, 0 is the first frame if there is one, else 1 is. Any other names count in order.
    """
    keys = [natural_key(path.stem) for path in files]
    wordings = [tuple(key[::2]) for key in keys]
    usual, uses = Counter(wordings).most_common(1)[0]
    if uses < len(files):
        if uses > max(len(files) / 2, 2):  # counting a stray file would shift every later frame
            stray = next(path for path, w in zip(files, wordings, strict=True) if w != usual)
            example = files[wordings.index(usual)].name
            raise InputError(f"{stray}: not named like the frames beside it ({example}); move it")
        return dict(enumerate(files))
    counters = list(zip(*(key[1::2] for key in keys), strict=True))
    varying = [numbers for numbers in counters if len(set(numbers)) > 1] or counters[-1:]
    if len(varying) != 1 or max(varying[0]) > MAX_FRAME:  # such as dates and timestamps
        return dict(enumerate(files))
    numbers = varying[0]
    if len(set(numbers)) < len(numbers):
        twin = next(i for i in range(1, len(files)) if numbers[i] == numbers[i - 1])
        raise InputError(f"{files[twin]}: has the frame number of {files[twin - 1].name}")
    first = min(numbers[0], 1) if first is None else first
    return {number - first: path for number, path in zip(numbers, files, strict=True)}


def open_frames(path: Path) -> FrameSource:
    """The frames of a video file, a folder of images or a single image."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        if not (images := files_in(path, IMAGE_SUFFIXES)):
            raise InputError(f"{path}: the folder holds no images")
        return ImageFiles(number_frames(images))
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        return VideoFile(path)
    return ImagePages(path) if has_pages(path) else ImageFiles({0: path})


def natural_key(stem: str) -> list[Any]:
    """Words and numbers in turn, with a word, maybe empty, at both ends."""
    return [int(s) if i % 2 else s.lower() for i, s in enumerate(re.split(r"(\d+)", stem))]
