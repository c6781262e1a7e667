"""What a file's own bytes say of losses that FFmpeg passes over in silence."""

import re
import struct
from typing import Any

_TS_LAYOUTS = (188, 0), (192, 0), (192, 4), (204, 0)  # a block's size, and where its mark is
_TS_MARK, _ASF_MARK = b"\x47", b"\x82"
_HEAD_BYTES = 4096
_MOST_BYTES = 1 << 24  # that are looked at between two frames
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("1853806701")  # with a size of seven bytes


class Blocks:
    """Transport streams and ASF are made of blocks of one size, which all start with a mark."""

    def __init__(self, path: str, container: str) -> None:
        self._path, self._container = path, container
        self._size = self._offset = 0
        self._mark = _ASF_MARK if container == "asf" else _TS_MARK
        self._previous: int | None = None

    def are_broken_before(self, packet: Any) -> bool:
        if self._container not in ("mpegts", "asf") or packet.pos is None:
            return False
        previous, self._previous = self._previous, packet.pos
        if previous is None:
            self._find_layout(packet.pos)
            return False
        if not self._size or (length := packet.pos - previous) <= 0:
            return False
        # Its own block too: a frame that follows broken blocks is given the position of the first.
        marks = _read(self._path, previous, min(length + 1, _MOST_BYTES))[
            self._offset :: self._size
        ]
        return bool(length % self._size or marks.strip(self._mark))

    def _find_layout(self, start: int) -> None:
        is_asf = self._container == "asf"
        for size, offset in [(_asf_property(self._path, 92, 4), 0)] if is_asf else _TS_LAYOUTS:
            if size and _read(self._path, start, 4 * size)[offset::size] == 4 * self._mark:
                self._size, self._offset = size, offset
                return


def stated_bytes(path: str, container: str) -> float:
    """The least size that the header gives the file; 0 if it was written without knowing."""
    head = _read(path, 0, _HEAD_BYTES)
    if container == "avi":
        size = int.from_bytes(head[4:8], "little")
        return size * (size < 0x7FFFFFFF)
    if container == "asf":
        is_broadcast = _asf_property(path, 88, 4) & 1
        return 0 if is_broadcast else _asf_property(path, 40, 8)
    if container == "matroska" and (found := re.search(_MATROSKA_SEGMENT + b"(.{7})", head, re.S)):
        return 0 if found[1] == 7 * b"\xff" else found.end() + int.from_bytes(found[1], "big")
    if container == "flv" and (found := re.search(b"\x08filesize\0(.{8})", head, re.S)):
        return struct.unpack(">d", found[1])[0]
    return 0


def _asf_property(path: str, offset: int, length: int) -> int:
    _, found, rest = _read(path, 0, _HEAD_BYTES).partition(_ASF_PROPERTIES)
    return int.from_bytes((found + rest)[offset : offset + length], "little")


def _read(path: str, start: int, length: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(length)
