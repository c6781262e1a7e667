"""What results were made from, so that a re-run knows its own footage and skips what is done."""

import hashlib
import zlib
from collections.abc import Iterator
from pathlib import Path

from ... import __version__
from ...model_zoo import find_checkpoint, find_onnx
from ...video.frames import FrameSource, ImageFiles

_SAMPLE_BYTES = 1 << 16


def footage_fingerprint(frames: FrameSource) -> str:
    """Equal for the same footage, wherever it lies. It reads only samples."""
    files = _files_of(frames)
    digest = hashlib.sha256(str([file.stat().st_size for file in files]).encode())
    for file in dict.fromkeys(files[:1] + files[-1:]):
        for sample in _samples(file):
            digest.update(sample)
    return digest.hexdigest()


def footage_state(frames: FrameSource) -> str:
    """Changes with any edit, even between the fingerprint's samples, and with renumbering."""
    numbers = list(frames.files) if isinstance(frames, ImageFiles) else []
    return str([numbers, [file.stat().st_mtime_ns for file in _files_of(frames)]])


def model_fingerprint(model: str) -> str:
    """Of its file's content, since training overwrites a model under its old name."""
    path, total = find_onnx(model) or Path(find_checkpoint(model)), 0
    if not path.is_file():  # an address
        return f"{__version__} {model}"
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return f"{__version__} {total}"


def _files_of(frames: FrameSource) -> list[Path]:
    files = frames.files.values() if isinstance(frames, ImageFiles) else [frames.path]
    return [file for file in files if file.is_file()]


def _samples(path: Path) -> Iterator[bytes]:
    size = path.stat().st_size
    with path.open("rb") as file:
        for start in (0, size // 2, max(size - _SAMPLE_BYTES, 0)):
            file.seek(start)
            yield file.read(_SAMPLE_BYTES)
