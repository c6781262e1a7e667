"""HEVC numbers its pictures in the order of display, so a missing number is a lost frame."""

from bisect import insort
from collections.abc import Iterable
from contextlib import suppress

from .bits import Bits

# Kinds of unit
_PICTURES, _KEYFRAMES, _RESTARTS, _IDR = range(22), range(16, 22), range(16, 21), (19, 20)
_LEADING, _SEQUENCE_SET, _PICTURE_SET, _SEQUENCE_END = (8, 9), 33, 34, 36
_REORDERING = 16  # pictures, at most


class HevcOrder:
    """`skipped` counts the pictures that need others from before the recording's start."""

    def __init__(self) -> None:
        self.skipped, self._is_first_group = 0, False
        self._width = self._plane_bits = 0  # in bits; only the lowest of a number are stored
        self._extra_bits: dict[int, tuple[int, int]] = {}  # before and after a slice's type
        self._latest: int | None = None  # the number of the last picture; None before a keyframe
        self._waiting: list[int] = []  # sorted numbers, between which others may still come
        self._shown: int | None = None
        self._counts_by_one = False

    def has_gap(self, units: Iterable[bytes]) -> bool:
        """Takes each packet in turn. A gap shows up to 16 packets late."""
        found = False
        for unit in units:
            with suppress(ValueError, KeyError):  # a damaged header; its picture is then missed
                header = Bits(unit[:2]).take(16)
                kind, layer, bits = header >> 9, header >> 3 & 63, Bits(unit[2:])
                if layer:
                    continue
                if kind == _SEQUENCE_SET:
                    self._read_sequence_set(bits)
                elif kind == _PICTURE_SET:
                    name, _, flags = bits.code(), bits.code(), bits.take(5)
                    self._extra_bits[name] = flags & 7, flags >> 3 & 1
                elif kind == _SEQUENCE_END:
                    self._latest = None
                elif kind in _PICTURES and self._width and bits.take(1):  # its first slice
                    found |= self._add(kind, self._number(kind, bits))
        return found

    def _add(self, kind: int, number: int) -> bool:
        found = self._show(0 if kind in _KEYFRAMES else _REORDERING)
        if kind in _KEYFRAMES:
            self._is_first_group = kind in _RESTARTS or self._latest is None
            if self._is_first_group:
                self._latest, self._shown = number, None
        if self._latest is not None:
            self.skipped += self._is_first_group and kind in _LEADING
            half = 2**self._width // 2
            self._latest += (number - self._latest + half) % (2 * half) - half
            insort(self._waiting, self._latest)
        return found

    def _show(self, kept: int) -> bool:
        found = False
        while len(self._waiting) > kept:
            before, self._shown = self._shown, self._waiting.pop(0)
            if before is not None:
                found |= self._counts_by_one and self._shown != before + 1
                self._counts_by_one = self._shown == before + 1
        return found

    def _number(self, kind: int, bits: Bits) -> int:
        if kind in _IDR:
            return 0
        bits.skip(kind in _KEYFRAMES)
        before, after = self._extra_bits[bits.code()]
        bits.skip(before)
        bits.code()
        bits.skip(after + self._plane_bits)
        return bits.take(self._width)

    def _read_sequence_set(self, bits: Bits) -> None:
        sublayers = bits.take(8) >> 1 & 7
        bits.skip(96)  # the profile and level, and then those of each sublayer that states them
        if sublayers:
            stated = [bits.take(2) for _ in range(8)][:sublayers]
            bits.skip(sum(88 * (flags >> 1) + 8 * (flags & 1) for flags in stated))
        bits.code()
        self._plane_bits = 2 * bits.take(1) if bits.code() == 3 else 0
        bits.skip_codes(2)  # the size
        bits.skip_codes(4 * bits.take(1) + 2)  # the cropping and the depths
        self._width = min(bits.code(), 12) + 4
