"""Frames from a video file or from image files, as BGR uint8 arrays numbered from 0."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .decoding import (
    DECODER_OPTIONS,
    SELF_CONTAINED_FORMATS,
    ToBgr,
    frame_pixels,
    image_pixels,
    picture_stream,
)
from .limits import FRAME_LIMITS
from .records import MAX_FRAME

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv"}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_SEEK_STEP = 64  # frames

NumberedFrames = Iterator[tuple[int, np.ndarray]]


class FrameSource(ABC):
    """The frames of one video. Nothing is opened, and no codec is imported, until it is needed."""

    path: Path

    @property
    @abstractmethod
    def indices(self) -> Sequence[int]:
        """The numbers of the frames that exist, rising. A missing image leaves a gap."""

    @abstractmethod
    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        """Yield (index, image) for the given rising indices, or for every frame."""

    @property
    def fps(self) -> float:
        return 30.0

    @property
    def stated_length(self) -> int | None:
        """The frame count as far as it is known without reading the video, for progress bars."""
        return len(self.indices)

    @cached_property
    def size(self) -> tuple[int, int]:
        """(width, height) of the first frame."""
        height, width = next(self.read())[1].shape[:2]
        return width, height


class ImageFiles(FrameSource):
    def __init__(self, files: Mapping[int, Path]) -> None:
        self.files = dict(sorted(files.items()))
        self.path = next(iter(self.files.values())).parent
        self._to_bgr = ToBgr(self._first_pixels)

    @cached_property
    def indices(self) -> Sequence[int]:
        return list(self.files)

    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        for index in self.indices if indices is None else indices:
            yield index, self._to_bgr(image_pixels(self.files[index]))

    def _first_pixels(self) -> np.ndarray:
        return image_pixels(next(path for path in self.files.values() if path.is_file()))


class VideoFile(FrameSource):
    def __init__(self, path: Path) -> None:
        self.path = path
        self._to_bgr = ToBgr(self._first_pixels)

    @property
    def indices(self) -> Sequence[int]:
        return range(len(self._timestamps))

    @cached_property
    def fps(self) -> float:
        with self._open() as stream:
            return float(stream.average_rate or super().fps)

    @property
    def stated_length(self) -> int | None:
        with self._open() as stream:
            seconds = (stream.container.duration or 0) / 1e6
            return stream.frames or round(seconds * (stream.average_rate or 0)) or None

    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        from av.video.reformatter import VideoReformatter

        reformatter = VideoReformatter()  # setting one up costs more than converting a frame
        wanted = None if indices is None else set(indices)
        if wanted is not None and not wanted:
            return
        for index, frame in self._decode(indices[0] if indices else 0):
            if wanted is None or index in wanted:
                yield index, self._to_bgr(frame_pixels(frame, reformatter))
            if indices and index >= indices[-1]:
                return

    def _first_pixels(self) -> np.ndarray:
        from av.video.reformatter import VideoReformatter

        return frame_pixels(next(self._decode(0))[1], VideoReformatter())

    def _decode(self, start: int) -> Iterator[tuple[int, Any]]:
        """Numbered frames from the last keyframe at or before `start`."""
        with self._open() as stream:
            seek = start > 0 and _has_display_times(stream) and np.diff(self._timestamps).all()
            if seek:
                if start >= len(self._timestamps):
                    raise InputError(f"{self.path}: has no frame {start + 1}")
                stream.container.seek(int(self._timestamps[start]), stream=stream)
            index = -1
            for frame in self._whole_frames(stream):
                if seek and index < 0:
                    index = int(np.searchsorted(self._timestamps, frame.pts)) - 1
                    if index >= start:
                        index = -1
                        break
                index += 1
                yield index, frame
            if index < 0 and seek:  # it landed past the keyframe that `start` needs
                yield from self._decode(max(start - _SEEK_STEP, 0))
                return
            if index < 0:
                raise InputError(f"{self.path}: the video holds no frames")

    def _whole_frames(self, stream: Any) -> Iterator[Any]:
        """The decoded frames, and then an error if the file is damaged or ends too early."""
        import av

        last, longest, torn = None, 0.0, False
        try:
            for packet in _decodable(stream):
                torn = packet.is_corrupt if packet.size else torn
                for frame in packet.decode():
                    if last is not None and None not in (frame.time, last.time):
                        longest = max(longest, frame.time - last.time)
                    yield (last := frame)
        except (av.InvalidDataError, av.ArgumentError) as error:
            if not stream.codec_context.width:  # FFmpeg forgets a size that it has refused
                cause = f"damaged, or its frames are past the limit of {FRAME_LIMITS}"
                raise InputError(f"{self.path}: {cause}") from error
            for last in stream.decode():  # those that the decoder held back for reordering
                yield last
            raise InputError(f"{self.path}: cut off or damaged{_after(last)}") from error
        # A file that is cut short often just ends, with no error from the decoder.
        if last is not None and (torn or _ends_early(stream, last, longest)):
            raise InputError(f"{self.path}: cut off{_after(last)}")

    @cached_property
    def _timestamps(self) -> np.ndarray:
        """Display time of each frame, from the packets alone: headers often miscount."""
        with self._open() as stream:
            return np.sort([p.pts or 0 for p in _decodable(stream) if p.size and not p.is_discard])

    @contextmanager
    def _open(self) -> Iterator[Any]:
        import av

        if not self.path.is_file():  # a pipe would block, and cannot be read twice
            raise InputError(f"{self.path}: not an ordinary file")
        if not self.path.stat().st_size:
            raise InputError(f"{self.path}: the file is empty")
        try:
            container = av.open(
                str(self.path.absolute()),
                options=DECODER_OPTIONS,
                container_options={"format_whitelist": SELF_CONTAINED_FORMATS},
            )
        except (av.InvalidDataError, av.ArgumentError, av.EOFError) as error:
            raise InputError(
                f"{self.path}: not a video, or cut off before its index; playlists are not followed"
            ) from error
        except av.FFmpegError as error:
            raise InputError(f"{self.path}: cannot open this video: {error.strerror}") from error
        try:
            with container:
                yield picture_stream(container, self.path)
        except av.FFmpegError as error:
            raise InputError(f"{self.path}: cannot read this video: {error.strerror}") from error


def _has_display_times(stream: Any) -> bool:
    """Without them a frame's number is unknown after a seek, so decoding starts from the top."""
    container = stream.container.format.name
    in_order = not stream.codec_context.has_b_frames
    return container.startswith(("mov", "matroska", "mpegts")) or (container == "avi" and in_order)


def _decodable(stream: Any) -> Iterator[Any]:
    """The packets from the next keyframe on. Recordings and seeks may start between keyframes."""
    timed, key = _has_display_times(stream), None
    for packet in stream.container.demux(stream):
        if key is None and packet.is_keyframe:
            key = packet.pts or 0
        if key is not None and not (timed and packet.pts is not None and packet.pts < key):
            yield packet


def _after(frame: Any) -> str:
    return "" if frame is None or frame.time is None else f" after {frame.time:.2f} s"


def _ends_early(stream: Any, last: Any, longest_gap: float) -> bool:
    if last.time is None:
        return False
    ended = last.time + (last.duration or 0) * stream.time_base
    # Reordering moves the stated end by up to two frames. Other containers only estimate it.
    exact = longest_gap and stream.container.format.name.startswith(("mov", "matroska"))
    return _stated_end(stream) - ended > 2 * longest_gap + (0.1 if exact else 1.0)


def _stated_end(stream: Any) -> float:
    """When the header says that the picture ends, in seconds; 0 if it does not say."""
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])  # Matroska
    if stream.container.format.name == "asf":  # it states only its longest stream's end
        return 0
    if stream.container.format.name.startswith("matroska") and len(stream.container.streams) == 1:
        return (stream.container.duration or 0) / 1e6
    # FFmpeg shortens the duration of a cut-off AVI, but not its count of ticks.
    ticks = stream.frames if stream.container.format.name == "avi" else stream.duration
    return float(((stream.start_time or 0) + (ticks or 0)) * stream.time_base)


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """The visible files with one of the suffixes, in any letter case; 2.jpg before 10.jpg."""
    found = (p for p in folder.iterdir() if p.suffix.lower() in suffixes and p.name[0] != ".")
    return sorted(found, key=lambda p: _natural_key(p.stem))


def number_frames(files: Sequence[Path], first: int | None = None) -> dict[int, Path]:
    """Give sorted frame files their indices.

    Names that differ only in one number keep it, so a missing file shifts nothing. Unless `first`
    is given, 0 is the first frame if there is one, else 1 is. Any other names count in order.
    """
    keys = [_natural_key(path.stem) for path in files]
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
    return ImageFiles({0: path}) if path.suffix.lower() in IMAGE_SUFFIXES else VideoFile(path)


def _natural_key(stem: str) -> list[Any]:
    return [int(s) if i % 2 else s.lower() for i, s in enumerate(re.split(r"(\d+)", stem))]
