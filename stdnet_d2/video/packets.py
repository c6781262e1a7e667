"""A video file's packets, read past damage, each with a time."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from .bitstreams import Bitstream
from .framing import Blocks

# Bytes between two packets that headers can explain. More than that were skipped as damage.
_HEADER_BYTES = {"matroska": 128, "avi": 16, "flv": 128}
_AVI_CHUNK_HEADER = 8
_RETRIES = 3  # of a demuxer that fails; some find their feet again


class Packets:
    """The packets from the next keyframe on. Recordings and seeks may start between keyframes.

    Where the container gives no display times, `pts` is set to the time of decoding, which places
    at least the keyframes rightly.

    Attributes:
        breaks: for each sign of lost data, how many packets had been given.
        is_harmed: one of those signs has no harmless cause.
        origin: the time of the first frame, if damage has taken that frame.
    """

    def __init__(self, stream: Any) -> None:
        self.stream, self.container = stream, container_name(stream)
        self.timed = has_display_times(stream)
        self.bitstream = Bitstream(stream, self.container)
        self.breaks: list[int] = []
        self.is_harmed = False
        self.count = 0
        self.origin: int | None = None

    def __iter__(self) -> Iterator[Any]:
        first = earliest = None
        latest = -1
        for packet in self._demuxed():
            if not self.timed:
                latest = packet.pts = max(packet.dts or 0, latest + 1)
            time = packet.pts or 0
            if first is None:
                first = time
                if not packet.is_keyframe and self._should_be_key(packet):
                    self.breaks.append(0)
            if packet.is_keyframe and not self.count:
                earliest = time  # what is shown before it needs frames that are not here
                self.origin = first if self.breaks and first < time else None
            elif packet.is_keyframe:
                earliest = -(2**63)  # by now an early time means that a clock was set back
            if earliest is not None and (packet.pts is None or time >= earliest):
                self.count += 1
                yield packet

    def _should_be_key(self, packet: Any) -> bool:
        """By an mp4's index. FFmpeg takes the mark from a first frame that is damaged."""
        if self.container != "mov" or not len(entries := self.stream.index_entries):
            return False
        return entries[0].pos == packet.pos and entries[0].is_keyframe

    def _demuxed(self) -> Iterator[Any]:
        """This stream's packets. Those of the sound show where bytes were not skipped."""
        coverage, shift, gap_seen = _Coverage(self.container), 0, False
        blocks = Blocks(self.stream.container.name, self.container)
        for packet in self._of_all_streams():
            gap_seen |= coverage.has_gap_before(packet)
            if packet.stream_index != self.stream.index:
                continue
            if self.container == "avi":
                if gap_seen or not self.count:
                    earlier, shift = shift, self._shift_in_avi(packet, shift)
                    gap_seen = shift != earlier  # else it was filling, or frames left empty
                packet.pts = packet.dts = (packet.dts or 0) + shift
            if blocks.are_broken_before(packet) | self.bitstream.shows_loss(packet):
                gap_seen = self.is_harmed = True
            if gap_seen or packet.is_corrupt:
                self.breaks.append(self.count)
            gap_seen = False
            yield packet

    def _of_all_streams(self) -> Iterator[Any]:
        import av

        failures = 0
        while failures < _RETRIES:
            try:
                for packet in self.stream.container.demux():
                    if packet.size:
                        failures = 0
                        yield packet
                return
            except (av.InvalidDataError, av.ArgumentError):
                self.breaks.append(self.count)
                failures += 1

    def _shift_in_avi(self, packet: Any, shift: int) -> int:
        """AVI has no times, so FFmpeg counts packets. The file's index knows of those it missed."""
        entries, chunk = self.stream.index_entries, packet.pos - _AVI_CHUNK_HEADER
        place = bisect_left(range(len(entries)), chunk, key=lambda i: entries[i].pos)
        is_listed = place < len(entries) and entries[place].pos == chunk
        return entries[place].timestamp - (packet.dts or 0) if is_listed else shift


class _Coverage:
    """Follows which of a file's bytes its packets account for. Demuxers skip damage in silence."""

    def __init__(self, container: str) -> None:
        self._allowed = _HEADER_BYTES.get(container, math.inf)
        self._has_blocks = container == "asf"  # of one size, and partly filled
        self._start = self._end = self._block = 0

    def has_gap_before(self, packet: Any) -> bool:
        if (start := packet.pos) is None:
            return False
        skipped = start - self._end if self._end else 0
        if self._has_blocks and self._end:
            self._block = math.gcd(self._block, start - self._start)
            self._allowed = 1.5 * self._block
        # Packets may share a position, and then lie one after the other.
        self._start, self._end = start, max(start, self._end) + packet.size
        return skipped > self._allowed


def container_name(stream: Any) -> str:
    return stream.container.format.name.split(",")[0]


def has_display_times(stream: Any) -> bool:
    """Without them a frame's number is unknown after a seek, so decoding starts from the top."""
    container, in_order = container_name(stream), not stream.codec_context.has_b_frames
    return container in ("mov", "matroska", "mpegts", "flv") or (container == "avi" and in_order)
