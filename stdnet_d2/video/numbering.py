"""Frame numbers. Frames count as they come, except that those lost to damage keep their place."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .damage import Damage
from .packets import Packets

_REORDERING = 32  # frames between a frame's places in the file and on the screen, at most
_ROUNDING = 0.4  # a frame that is shown for three fields in place of two hides no other
_BROADCAST = "mpegts", "mpeg", "asf"  # they skip damage with hardly a trace, but have a clock


class Timeline(NamedTuple):
    """The frames that a file holds, from its packets alone: headers often miscount."""

    times: np.ndarray  # rising, in the stream's time base
    numbers: np.ndarray  # the index of each
    period: float  # the usual time between frames
    is_steady: bool  # no clock was set back, so a time names one frame

    @classmethod
    def of(cls, stream: Any, origin: int | None) -> "Timeline":
        """`origin` is when the video starts, if it says so."""
        packets = Packets(stream)
        found = np.array([p.pts or 0 for p in packets if not p.is_discard], np.int64)
        times = np.sort(found)
        steps = np.diff(times)
        strays = np.abs(np.searchsorted(times, found) - np.arange(len(found))) > _REORDERING
        is_steady = bool(steps.all() and strays.sum() <= len(packets.breaks))
        advance, period = np.ones(len(times), np.int64), 1.0
        if is_steady and len(steps):
            # A pause is no loss, so only gaps beside a sign of damage count.
            near = np.add.outer(packets.breaks, np.arange(-_REORDERING, _REORDERING))
            suspect = np.isin(np.arange(len(steps)), near)
            if packets.container == "mpegts":
                suspect |= _has_fixed_rate(stream) or bool(packets.breaks)
            period = _period(steps)
            advance[1:][suspect] = np.maximum(steps[suspect] / period + _ROUNDING, 1)
            if (origin := packets.origin if origin is None else origin) is not None:
                advance[0] += max(round((times[0] - origin) / period), 0)
        return cls(times, advance.cumsum() - 1, period, is_steady)

    def number(self, time: int) -> int:
        return int(self.numbers.take(np.searchsorted(self.times, time), mode="clip"))

    def time(self, number: int) -> int:
        """Of that frame, or of the next that exists."""
        return int(self.times.take(np.searchsorted(self.numbers, number), mode="clip"))


def numbered_frames(
    packets: Packets,
    damage: Damage,
    fps: float,
    timeline: Callable[[], Timeline],
    sought: bool,
    late: bool,
) -> Iterator[tuple[int, Any]]:
    """Decode, and note what is wrong in `damage`. `timeline` reads the file, so it waits for need.

    The first frame is frame 0, unless it was `sought` or the file's first packet comes `late`.
    """
    stream = packets.stream
    period = 1 / float(fps * stream.time_base)
    is_exact = packets.timed or (
        packets.container == "asf" and not stream.codec_context.has_b_frames
    )
    index, known_index, known_time = -1, -1, None  # known: the last frame with a true time

    def advance(frame: Any, known_time: int) -> int:
        by_count = index + 1 - known_index
        by_clock = int((frame.pts - known_time) / period + _ROUNDING)
        troubled = bool(packets.breaks or damage)
        # Only the picture shows that bytes are missing, if the packets around them still fit.
        is_torn = frame.is_corrupt or (damage.spoilt and damage.spoilt[-1].stop > known_index)
        if packets.container in _BROADCAST:  # whose packets may be fields, not frames
            if not (is_exact or is_torn) and abs(by_clock - by_count) < 2:
                return by_count  # FFmpeg guesses most of these times
            return by_clock if troubled or _has_fixed_rate(stream) else by_count
        # Some decoders drop a damaged frame without a word.
        may_have_dropped = by_clock > by_count and stream.codec_context.name in ("h264", "hevc")
        if not ((troubled or may_have_dropped) and timeline().is_steady):
            return by_count
        by_packets = timeline().number(frame.pts) - timeline().number(known_time)
        if is_torn and packets.container != "mov":
            return max(by_packets, round((frame.pts - known_time) / timeline().period))
        return by_packets

    for frame in _decoded(packets, damage):
        number = index + 1
        if frame.pts is not None and (is_exact or frame.key_frame):
            if known_time is not None:
                number = known_index + advance(frame, known_time)
            elif (sought or late or packets.breaks or damage) and timeline().is_steady:
                number = timeline().number(frame.pts)
            if number <= index and damage and not frame.key_frame:
                continue  # without its keyframe, a decoder mixes up the order of frames
            known_index, known_time = max(number, index + 1), frame.pts
        if number > index + 1 and not (sought and index < 0):
            damage.lost.append(range(index + 1, number))
        index = max(number, index + 1)
        if frame.is_corrupt:
            damage.note_spoilt(index)
        yield index, frame


def _decoded(packets: Packets, damage: Damage) -> Iterator[Any]:
    import av

    for packet in chain(packets, [None]):  # None empties the decoder
        try:
            yield from packets.stream.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            damage.undecodable += 1


def _has_fixed_rate(stream: Any) -> bool:
    return stream.codec_context.name in ("mpeg1video", "mpeg2video")


def _period(steps: np.ndarray) -> float:
    """The usual step. A mean, for times may be rounded to milliseconds."""
    usual = np.sort(steps)[len(steps) // 2]
    return float(steps[np.abs(steps - usual) < usual / 2].mean())
