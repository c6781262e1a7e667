"""What is wrong with a video file: noticing that it ends early, and putting its damage in words."""

import re
from collections.abc import Iterable
from typing import Any

from .framing import stated_bytes
from .packets import Packets, container_name

_TS_PACKET_BYTES = 188, 192, 204
_NAMED_STRETCHES = 5
_RAW = "h264", "hevc", "mjpeg", "jpeg_pipe", "m4v", "mpegvideo", "obu"  # no container, so no clock


class Damage:
    """Gathered while a file is decoded. It is true if there is any."""

    def __init__(self) -> None:
        self.lost: list[range] = []  # frame indices
        self.spoilt: list[range] = []
        self.undecodable = 0  # packets
        self.cut_off = False
        self.unplaced = False  # something is lost, and the file does not tell how many frames

    def __bool__(self) -> bool:
        return bool(self.lost or self.spoilt or self.undecodable or self.cut_off or self.unplaced)

    def note_spoilt(self, index: int) -> None:
        joins = self.spoilt and self.spoilt[-1].stop == index
        self.spoilt.append(range(self.spoilt.pop().start if joins else index, index + 1))

    def conclude(self, packets: Packets, end: "End", frames: int) -> None:
        """Add what shows only after the last frame. `frames` were decoded."""
        file = packets.stream.container
        self.cut_off = end.is_early(bool(packets.breaks or self))
        lacks_bytes = stated_bytes(file.name, packets.container) > file.size
        if packets.container in _RAW:
            dropped = frames < packets.bitstream.least_frames(packets.count)
            self.unplaced = bool(self or packets.breaks or dropped)
        elif (packets.container == "avi") if self.cut_off else lacks_bytes:
            self.unplaced = True  # an AVI's index is at its end; or bytes were cut out on the way
        elif self:  # without display times, only keyframes can be placed
            self.unplaced = (
                bool(self.lost) and not packets.timed and packets.stream.codec_context.has_b_frames
            )
        else:
            self.unplaced = packets.is_harmed

    def in_words(self, last_index: int) -> str:
        faults = []
        if self.lost:
            faults.append(f"lost frames: {_listed(self.lost)}")
        if self.spoilt:
            faults.append(f"spoilt frames: {_listed(self.spoilt)}")
        text = "; ".join(
            [f"cut off after frame {last_index + 1}" if self.cut_off else "damaged", *faults]
        )
        if self.unplaced:
            text += "; it does not tell what is lost, so frame numbers after any damage may be off"
        return text


class End:
    """Watches where the frames end. A file that is cut short often just ends, with no error."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._index = stream, -1
        self._latest = self._duration = self._longest = 0  # in the stream's time base

    def note(self, index: int, frame: Any) -> None:
        if frame.pts is not None:
            if index == self._index + 1 > 0:
                self._longest = max(self._longest, frame.pts - self._latest)
            self._index, self._duration = index, frame.duration or 0
            self._latest = max(self._latest, frame.pts)

    def is_early(self, troubled: bool) -> bool:
        stream, container = self._stream, container_name(self._stream)
        if container == "mpegts":  # it states no length, but is made of equal packets
            return all(stream.container.size % size for size in _TS_PACKET_BYTES)
        if container == "avi" and troubled:
            return self._latest + max(self._duration, 1) < stream.frames
        # Reordering moves the stated end by up to two frames. Other containers only estimate it.
        ended = float((self._latest + self._duration + 2 * self._longest) * stream.time_base)
        is_exact = self._longest and container in ("mov", "matroska", "avi")
        return _stated_end(stream) - ended > (0.1 if is_exact else 1.0)


def _stated_end(stream: Any) -> float:
    """When the header says that the picture ends, in seconds; 0 if it does not say."""
    container = container_name(stream)
    if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])  # Matroska
    if container in ("matroska", "flv", "asf"):  # these state only their longest stream's end
        return (stream.container.duration or 0) / 1e6 * (len(stream.container.streams) == 1)
    # FFmpeg shortens the duration of a cut-off AVI, but not its count of ticks.
    ticks = stream.frames if container == "avi" else stream.duration
    return float(((stream.start_time or 0) + (ticks or 0)) * stream.time_base)


def _listed(stretches: Iterable[range]) -> str:
    """Counted from 1, as in result files."""
    names = [f"{s.start + 1}" + f"-{s.stop}" * (len(s) > 1) for s in stretches]
    more = len(names) - _NAMED_STRETCHES
    return ", ".join(names[:_NAMED_STRETCHES]) + f" and {more} more stretches" * (more > 0)
