"""What `detect` was given: the videos, cameras and streams, each under a name of its own."""

import hashlib
import os
import re
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from threading import Event
from uuid import uuid4

from ..data.parsing.folders import subfolders
from ..errors import InputError
from ..video.frame_files import IMAGE_SUFFIXES, VIDEO_SUFFIXES, files_in, open_frames
from ..video.frames import FrameSource, ImageFiles
from ..video.live import Camera, LiveSource, NetworkStream
from .outputs import OutputFolder

_NAME_BYTES = 200  # leaves room for suffixes within the usual limit of 255
_SAMPLE_BYTES = 1 << 16


@dataclass(frozen=True)
class Input:
    name: str  # of its outputs
    place: str  # tells it from another input of that name
    fingerprint: str  # equal for the same footage, wherever it lies
    frames: FrameSource


def expand(argument: str) -> list[str | Path]:
    """The paths of the videos that an argument stands for, or the argument itself if it is live."""
    if _is_address(argument) or _camera_number(argument) is not None:
        return [argument]
    if not os.path.exists(argument):
        # A mistyped address may hold a password.
        masked = re.sub(r".*:.*@|\?.*=.*", "…", argument)
        raise InputError(f"{masked}: no such file or folder")
    return [path.absolute() for path in _videos_in(Path(argument))]


def open_input(source: str | Path, stop: Event, timeout: float) -> Input:
    if isinstance(source, Path):
        frames = open_frames(source)
        top = source.resolve() if source.name == ".." else source
        top = top.parent if top.name == "img1" else top  # MOTChallenge names the folder above
        name = top.name if source.is_dir() else top.stem
        return Input(name, top.parent.name, _fingerprint(frames), frames)
    live: LiveSource
    if (number := _camera_number(source)) is None:
        live = NetworkStream(source, stop, timeout)
    else:
        live = Camera(number, stop, timeout)
    name = re.sub(r"[^\w.]+", "-", live.label.rpartition("://")[2]).strip("-") or "stream"
    return Input(f"{name}_{time.strftime('%Y%m%d-%H%M%S')}", "", uuid4().hex, live)


def name_uniquely(inputs: Sequence[Input], output: OutputFolder) -> list[Input]:
    """Keep each name, unless another input or another video's earlier results have it."""
    uses = Counter(_folded(item.name) for item in inputs)
    earlier = {_folded(name): source for name, source in output.sources().items()}
    named: dict[str, Input] = {}
    for item in inputs:
        placed = _usable(f"{item.place}_{item.name}" if item.place else item.name)
        own = [_usable(item.name)] if uses[_folded(item.name)] == 1 else []
        longer = chain([placed], (f"{placed}_{number}" for number in count(2)))
        name = next(
            name
            for name in chain(own, (name for name in longer if not uses[_folded(name)]))
            if _folded(name) not in named
            and earlier.get(_folded(name), item.fingerprint) == item.fingerprint
        )
        named[_folded(name)] = replace(item, name=name)
    return list(named.values())


def _is_address(argument: str) -> bool:
    return bool(re.match(r"[a-z][a-z\d+.-]*://", argument, re.I))


def _camera_number(argument: str) -> int | None:
    if re.fullmatch(r"\d{1,3}", argument, re.A) and not os.path.exists(argument):
        return int(argument)
    device = re.fullmatch(r"/dev/video(\d{1,3})", os.path.realpath(argument))
    return int(device[1]) if device else None


def _videos_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if (path / "videos").is_dir():
        return _videos_in(path / "videos")
    files = files_in(path, VIDEO_SUFFIXES)
    holds_frames = len(files_in(path, IMAGE_SUFFIXES)) > len(files)  # fewer are thumbnails
    folders = [p / "img1" if (p / "img1").is_dir() else p for p in subfolders(path)]
    found = [path] * holds_frames + files + [p for p in folders if files_in(p, IMAGE_SUFFIXES)]
    for folder in folders:
        if files_in(folder, VIDEO_SUFFIXES):
            print(f"{folder}: its videos are read only if it is named too", file=sys.stderr)
    if not found:
        raise InputError(f"{path}: holds no videos and no frames")
    return found


def _fingerprint(frames: FrameSource) -> str:
    files = list(frames.files.values()) if isinstance(frames, ImageFiles) else [frames.path]
    present = [file for file in files if file.is_file()]
    digest = hashlib.sha256(str([file.stat().st_size for file in present]).encode())
    for file in dict.fromkeys(present[:1] + present[-1:]):
        for sample in _samples(file):
            digest.update(sample)
    return digest.hexdigest()[:16]


def _samples(path: Path) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        for start in (0, size // 2, max(size - _SAMPLE_BYTES, 0)):
            file.seek(start)
            yield file.read(_SAMPLE_BYTES)


def _usable(name: str) -> str:
    """Short enough for a file, and not hidden from `evaluate`."""
    return os.fsencode(name)[:_NAME_BYTES].decode(errors="ignore").lstrip(".") or "video"


def _folded(name: str) -> str:
    """Names that macOS or Windows would take for one file."""
    return unicodedata.normalize("NFC", name).casefold()
