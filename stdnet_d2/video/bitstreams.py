"""Signs of loss inside the coded frames, which are all that a raw stream has."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..limits import MAX_PIXELS
from .bits import Bits
from .hevc_order import HevcOrder

_START = b"\0\0\1"
_HOLE = re.compile(b"\0" * 64 + b"[^\0\1]")  # zeros may only pad, up to the next start code
_SLICE, _IDR, _SEQUENCE = 1, 5, 7  # kinds of H.264 unit
_SECTOR = 512  # bytes
_PLAIN_PROFILES = 66, 77, 88


class Bitstream:
    def __init__(self, stream: Any, container: str) -> None:
        self._codec, self._is_raw = stream.codec_context.name, container in ("h264", "hevc")
        self._jpegs = _Jpegs() if container in ("mjpeg", "jpeg_pipe") else None
        self._order = HevcOrder() if container == "hevc" else None
        self._width = 0  # in bits, of H.264's count of frames; 0 where it may skip
        self._has_restarted = False  # that count, with no keyframe: by design, or through a loss
        self._count: int | None = None
        setup = stream.codec_context.extradata or b""
        self._prefix = (setup[4] & 3) + 1 if len(setup) > 8 and setup[0] == 1 else 0
        if self._codec == "h264" and self._prefix:
            with suppress(ValueError):
                self._width = _count_width(Bits(setup[9:]))

    def shows_loss(self, packet: Any) -> bool:
        if self._jpegs:
            return self._jpegs.is_broken(bytes(packet))
        if packet.is_keyframe:  # recordings may be joined or trimmed here
            self._count = None
        has_hole = self._is_raw and bool(_HOLE.search(bytes(packet)))
        if self._order:
            return self._order.has_gap(self._units(bytes(packet))) or has_hole
        return (self._codec == "h264" and self._skips(bytes(packet))) or has_hole

    def least_frames(self, packets: int) -> int:
        """That so many packets of a sound raw stream give. Decoders drop frames in silence."""
        if self._codec == "h264" and not self._has_restarted:
            return 0  # it may have a packet for each field
        return packets - (self._order.skipped if self._order else 0)

    def _skips(self, data: bytes) -> bool:
        """H.264 counts the frames that others refer to. Its decoder makes up those it misses."""
        with suppress(ValueError, IndexError):
            for unit in self._units(data):
                kind, bits = unit[0] & 31, Bits(unit[1:])
                if kind == _SEQUENCE:
                    self._width = _count_width(bits)
                elif kind in (_SLICE, _IDR) and self._width:
                    bits.skip_codes(3)
                    before, count = self._count, bits.take(self._width)
                    self._count = count - (not unit[0] & 0x60)
                    if kind == _IDR or before is None or (count - before) % 2**self._width <= 1:
                        return False
                    # An encoder may start its count again at any frame, and the next is then 1.
                    self._has_restarted |= count == 1
                    return count != 1
        return False

    def _units(self, data: bytes) -> Iterator[bytes]:
        """The start of each."""
        if not self._prefix:
            for found in re.finditer(_START, data):
                yield data[found.end() : found.end() + 64]
            return
        place = 0
        while (start := place + self._prefix) < len(data):
            yield data[start : start + 64]
            place = start + int.from_bytes(data[place:start], "big")


class _Jpegs:
    """Damage can take the marks between pictures, and leave parts of two as one."""

    def __init__(self) -> None:
        import av

        self._decoder: Any = av.CodecContext.create("mjpeg", "r")
        self._decoder.thread_count = 1
        # It refuses what the usual one patches in silence, and makes only a pixel of each block.
        self._decoder.options = {
            "err_detect": "explode",
            "lowres": "3",
            "max_pixels": str(MAX_PIXELS),
        }
        self._has_passed = False  # some cameras' pictures never do
        self._plain_size = math.inf  # of the last JPEG, if it had no sector of zeros

    def is_broken(self, data: bytes) -> bool:
        return self._holds_several(data) | self._is_refused(data)

    def _holds_several(self, data: bytes) -> bool:
        """A flat picture may be coded as zeros too."""
        has_zeros, plain_size = bytes(_SECTOR) in data, self._plain_size
        self._plain_size = math.inf if has_zeros else len(data)
        return b"\xff\xd9\xff\xd8" in data or (has_zeros and len(data) > 1.7 * plain_size)

    def _is_refused(self, data: bytes) -> bool:
        import av

        try:
            self._decoder.decode(av.Packet(data))
        except av.FFmpegError:
            return self._has_passed
        self._has_passed = True
        return False


def _count_width(bits: Bits) -> int:
    """From a sequence parameter set. 0 where the count may skip, or the set is of a rare kind."""
    profile = bits.take(24) >> 16
    bits.code()
    if profile not in _PLAIN_PROFILES:
        if bits.code() == 3 and bits.take(1):  # separate colour planes
            return 0
        bits.skip_codes(2)
        if bits.take(2) & 1:  # scaling matrices
            return 0
    width = bits.code() + 4
    if (order := bits.code()) == 1:
        return 0
    bits.skip_codes(1 + (order == 0))
    return 0 if bits.take(1) else width
