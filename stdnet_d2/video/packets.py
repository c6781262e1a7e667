"""A video file's packets, read past damage, each with a time."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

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
        origin: the time of the first frame, if damage has taken that frame.
    """

    def __init__(self, stream: Any) -> None:
        self.stream, self.container = stream, container_name(stream)
        self.timed = has_display_times(stream)
        self.breaks: list[int] = []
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
                self.breaks += [0] * (not packet.is_keyframe and self._should_be_key(packet))
            if packet.is_keyframe and not self.count:
                earliest = time  # what is shown before it needs frames that are not here
                self.origin = first if self.breaks and first < time else None
            elif packet.is_keyframe:
                earliest = -(2**63)  # by now an early time means that a clock was set back
            if earliest is not None and (packet.pts is None or time >= earliest):
                self.count += 1
                yield packet

    def _should_be_key(self, packet: Any) -> bool:
        entries = self.stream.index_entries if self.container == "mov" else ()
        return len(entries) > 0 and entries[0].pos == packet.pos and entries[0].is_keyframe

    def _demuxed(self) -> Iterator[Any]:
        import av

        failures, end, shift, gap_seen = 0, None, 0, False
        allowed = _HEADER_BYTES.get(self.container, math.inf)
        block = start = 0
        while failures < _RETRIES:
            try:
                for packet in self.stream.container.demux():
                    if not packet.size:
                        continue
                    failures, position = 0, packet.pos
                    skipped = 0 if end is None or position is None else position - end
                    if self.container == "asf":  # it is made of equal blocks, partly filled
                        block, start = math.gcd(block, position - (start or position)), position
                        allowed = 1.5 * block
                    if position is not None:  # laced sound packets share one position
                        end = (position if skipped >= 0 else end) + packet.size
                    gap_seen |= skipped > allowed
                    if packet.stream_index != self.stream.index:
                        continue
                    if self.container == "avi":
                        if gap_seen or not self.count:
                            shift = self._shift_in_avi(packet, shift)
                        packet.pts = packet.dts = (packet.dts or 0) + shift
                    if gap_seen or packet.is_corrupt:
                        self.breaks.append(self.count)
                    gap_seen = False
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


def container_name(stream: Any) -> str:
    return stream.container.format.name.split(",")[0]


def has_display_times(stream: Any) -> bool:
    """Without them a frame's number is unknown after a seek, so decoding starts from the top."""
    container, in_order = container_name(stream), not stream.codec_context.has_b_frames
    return container in ("mov", "matroska", "mpegts", "flv") or (container == "avi" and in_order)
