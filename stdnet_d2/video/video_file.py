"""Frames from a video file: seeking by frame number, and noticing damage."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..limits import FRAME_LIMITS
from .decoding import DECODER_OPTIONS, SELF_CONTAINED_FORMATS, ToBgr, frame_pixels, picture_stream
from .frames import FrameSource, NumberedFrames

_SEEK_STEP = 64  # frames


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
