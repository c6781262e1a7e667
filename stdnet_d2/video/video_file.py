"""Frames from a video file: seeking by frame number, and keeping their numbers past damage."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..limits import FRAME_LIMITS
from .damage import Damage, End
from .decoding import (
    DECODER_OPTIONS,
    SELF_CONTAINED_FORMATS,
    ToBgr,
    decoding_threads,
    frame_pixels,
    frame_rate,
    picture_stream,
    pixel_aspect,
)
from .frames import FrameSource, NumberedFrames
from .numbering import Timeline, numbered_frames
from .packets import Packets, container_name, has_display_times

_SEEK_STEP = 64  # frames


class VideoFile(FrameSource):
    """Reading a damaged file gives all the frames that are left, and then an `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._to_bgr = ToBgr(self._first_pixels)

    @cached_property
    def indices(self) -> Sequence[int]:
        numbers = self._timeline.numbers
        has_gaps = len(numbers) and numbers[-1] >= len(numbers)
        return numbers.tolist() if has_gaps else range(len(numbers))

    @cached_property
    def fps(self) -> float:
        with self._open() as stream:
            return frame_rate(stream) or super().fps

    @property
    def stated_length(self) -> int | None:
        with self._open() as stream:
            seconds = (stream.container.duration or 0) / 1e6
            return stream.frames or round(seconds * frame_rate(stream)) or None

    @property
    def pixel_aspect(self) -> Fraction:
        with self._open() as stream:
            return pixel_aspect(stream, next(self._decode(0))[1])

    def seconds(self, index: int) -> float:
        steady = super().seconds(index)
        if not self._tick:
            return steady
        first = int(self._timeline.numbers[0])
        ticks = self._timeline.time(index) - self._timeline.time(first)
        stated = ticks * self._tick + super().seconds(first)
        return steady if abs(stated - steady) < 0.002 else stated  # some round to milliseconds

    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        from av.video.reformatter import VideoReformatter

        reformatter = VideoReformatter()  # setting one up costs more than converting a frame
        if indices is None:
            for index, frame in self._decode(0, decoding_threads()):
                yield index, self._to_bgr(frame_pixels(frame, reformatter))
            return
        frames = self._decode(indices[0]) if len(indices) else iter(())
        for wanted in indices:
            index, frame = next((found for found in frames if found[0] >= wanted), (-1, None))
            if index != wanted:
                cause = ": it is lost to damage" * (index > wanted)
                raise InputError(f"{self.path}: has no frame {wanted + 1}{cause}")
            yield index, self._to_bgr(frame_pixels(frame, reformatter))

    def _first_pixels(self) -> np.ndarray:
        from av.video.reformatter import VideoReformatter

        return frame_pixels(next(self._decode(0))[1], VideoReformatter())

    def _decode(self, start: int, threads: int = 1) -> Iterator[tuple[int, Any]]:
        """Numbered frames from the last keyframe at or before `start`."""
        with self._open() as stream:
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = threads
            if not (start > 0 and self._tick):
                yield from self._numbered(stream, sought=False)
                return
            stream.container.seek(self._timeline.time(start), stream=stream)
            frames = self._numbered(stream, sought=True)
            if (first := next(frames, None)) and first[0] <= start:
                yield first
                yield from frames
                return
        yield from self._decode(max(start - _SEEK_STEP, 0))  # it landed past the keyframe needed

    def _numbered(self, stream: Any, sought: bool) -> Iterator[tuple[int, Any]]:
        packets, damage, end = Packets(stream), Damage(), End(stream)
        fps = frame_rate(stream) or super().fps
        late = _may_start_late(stream) and self._origin is not None
        index, count = -1, 0
        for index, frame in numbered_frames(
            packets, damage, fps, lambda: self._timeline, sought, late
        ):
            end.note(index, frame)
            count += 1
            yield index, frame
        if sought:
            return
        if index < 0:
            if not stream.codec_context.width:  # FFmpeg forgets a size that it has refused
                cause = f"damaged, or its frames are past the limit of {FRAME_LIMITS}"
                raise InputError(f"{self.path}: {cause}")
            raise InputError(f"{self.path}: the video holds no readable frames")
        damage.conclude(packets, end, count)
        if damage:
            raise InputError(f"{self.path}: {damage.in_words(index)}")

    @cached_property
    def _timeline(self) -> Timeline:
        with self._open() as stream:
            return Timeline.of(stream, self._origin if _may_start_late(stream) else None)

    @cached_property
    def _origin(self) -> int | None:
        """When a Matroska file's index says that it starts, if that is before its first packet."""
        with self._open() as stream:
            start = stream.start_time
            stream.container.seek(0)  # reads the index
            entries = stream.index_entries
            return entries[0].timestamp if len(entries) and entries[0].timestamp < start else None

    @cached_property
    def _tick(self) -> float:
        """The seconds in a unit of the timeline, or 0 if its times do not tell frames apart."""
        with self._open() as stream:
            is_usable = has_display_times(stream) and self._timeline.is_steady
            return float(stream.time_base) if is_usable and len(self._timeline.times) else 0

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


def _may_start_late(stream: Any) -> bool:
    return container_name(stream) == "matroska" and bool(stream.start_time)
