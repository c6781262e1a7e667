"""Finding a dataset's files, however their names are spelled, and naming its videos."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, starmap
from os.path import abspath, exists, isdir
from pathlib import Path, PurePosixPath

from ...errors import InputError
from ...names import folded, unique_names
from ...structures import Video
from ...video.frame_files import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    files_in,
    open_frames,
    subfolders,
    videos_in,
)
from ...video.frames import FrameSource

SPLITS = ("train", "val", "valid", "validation", "test")


class SeveralSplits(InputError):
    """Reading splits as one would train on test images."""

    def __init__(self, path: Path, splits: Mapping[str, Path]) -> None:
        choices = ", ".join(map(str, list(splits.values())[:8]))
        super().__init__(f"{path}: holds several splits or parts; name one of {choices}")
        self.path, self.splits = path, splits


def find(folder: Path, *parts: str) -> Path:
    """`folder` joined with `parts`, spelled as on disk.

    Labels made on macOS or Windows may differ from it in letter case, or in how accents are stored.
    """
    return Path(found) if (found := _on_disk(folder, *parts)) else folder.joinpath(*parts)


def _on_disk(folder: Path, *parts: str) -> str | None:
    """On plain text, since an export without its images asks this many times for each."""
    if exists(exact := os.path.join(folder, *parts)):
        return exact
    found = os.fspath(folder)
    for part in "/".join(filter(None, parts)).split("/"):
        if not exists(os.path.join(found, part)):
            try:
                part = _spellings(abspath(found), os.stat(found).st_mtime_ns)[folded(part)]
            except (KeyError, OSError, ValueError):
                return None
        found = os.path.join(found, part)
    return found


@lru_cache(maxsize=64)  # or each image that is sought would list the whole folder again
def _spellings(folder: str, changed_at: int) -> dict[str, str]:
    return {folded(name): name for name in os.listdir(folder)}


def spelled_like[T](named: Mapping[str, T], names: Collection[str]) -> dict[str, T]:
    """`named`, with each key that is only another spelling of one of `names` replaced by it."""
    free = {folded(name): name for name in names if name not in named}
    return {
        name if name in names else free.pop(folded(name), name): value
        for name, value in named.items()
    }


def stays_near(path: Path, label_file: Path) -> bool:
    """Whether a path that a label file gives lies at most one folder up from that file.

    Otherwise someone else's labels could put any of the user's pictures into a report or a model.
    Links are the user's own doing, and are followed.
    """
    return Path(abspath(path)).is_relative_to(Path(abspath(label_file)).parent.parent)


def locate(name: str, roots: Sequence[Path]) -> Path | None:
    """What a path from another machine or folder means here: its longest ending under a root."""
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")]
    places = [(root, "/".join(parts[start:])) for start in range(len(parts)) for root in roots]
    exact = filter(exists, starmap(os.path.join, places))
    found = next(chain(exact, filter(None, starmap(_on_disk, places))), None)
    return Path(found) if found else None


def footage_near(folder: Path) -> list[Path]:
    """The video files in a folder of labels, or in videos/ there or one folder up."""
    places = (folder, find(folder, "videos"), find(Path(abspath(folder)).parent, "videos"))
    return list(dict.fromkeys(video for p in places for video in video_files(p)))


def files(folder: Path, *suffixes: str) -> list[Path]:
    return files_in(folder, set(suffixes)) if folder.is_dir() else []


def video_files(folder: Path) -> list[Path]:
    """In a folder made for videos, a file's content tells; elsewhere, its suffix."""
    if folder.name.lower() in ("videos", "sequences") and folder.is_dir():
        return videos_in(folder)
    return files(folder, *VIDEO_SUFFIXES)


def starts_with(path: Path, pattern: bytes) -> bool:
    """Whether the pattern occurs near the file's start, which tells its format without parsing."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(pattern, file.read(4096)))


def label_documents(path: Path, suffix: str) -> list[Path]:
    """`path` itself, or the files of that kind in its annotations/ folder or at its top."""
    if path.is_file():
        return [path] if path.suffix.lower() == suffix else []
    return files(find(path, "annotations"), suffix) or files(path, suffix)


def by_video_name(paths: Iterable[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in paths:
        name = path.name if path.is_dir() else path.stem
        if named.setdefault(name, path) != path:
            raise InputError(f"{path}: stands for the same video as {named[name].name}; keep one")
    return named


def annotated_videos(root: Path, media: str) -> Iterator[tuple[str, Path, FrameSource | None]]:
    """Pair annotations/<name>.txt with <media>/<name>. With no media at all, frames are None."""
    label_folder, folder = find(root, "annotations"), find(root, media)
    label_files = by_video_name(files(label_folder, ".txt", ".csv"))
    videos = by_video_name([*video_files(folder), *subfolders(folder)])
    for stack in files(folder, *IMAGE_SUFFIXES):  # such as a TIFF of many pages
        if stack.stem in label_files:
            videos.setdefault(stack.stem, stack)
    label_files = spelled_like(label_files, videos)
    for name, path in label_files.items():
        if videos and name not in videos:
            raise InputError(f"{path}: {folder} has no video or frame folder named {name!r}")
        yield name, path, open_frames(videos[name]) if videos else None
    if unlabelled := sorted(videos.keys() - label_files.keys()):
        raise InputError(
            f"{videos[unlabelled[0]]}: has no labels; if it shows no objects, "
            f"create an empty {label_folder / unlabelled[0]}.txt"
        )


def frames_if_present(folder: Path) -> FrameSource | None:
    return open_frames(folder) if isdir(folder) and any(folder.iterdir()) else None


def uniquely_named(videos: Sequence[Video]) -> tuple[Video, ...]:
    names = video_names([video.name for video in videos])
    return tuple(replace(video, name=name) for video, name in zip(videos, names, strict=True))


def video_names(paths: Sequence[str]) -> list[str]:
    """File-safe names: each path's stem, with its folders or a number where stems collide."""

    def short_and_long(text: str) -> tuple[str, str]:
        path = PurePosixPath(re.sub(r'[\x00-\x1f<>:"|?*]', "_", text.strip()).replace("\\", "/"))
        is_media = path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES
        stem = path.stem if is_media else path.name
        return stem, "_".join([*path.parent.parts, stem]).replace("/", "_")

    return unique_names([short_and_long(path) for path in paths])
