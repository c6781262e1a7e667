"""Writing files so that a crash or a full disk never leaves half of one."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DISK_FULL = errno.ENOSPC, errno.EDQUOT


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends without an error."""
    if path.is_fifo() or path.is_char_device():  # such as /dev/stdout: there is nothing to replace
        yield path
        return
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{os.getpid()}.partial{path.suffix}")
    try:
        yield scratch
        sync(scratch)  # or a power cut could leave the new name on an empty file
        scratch.replace(path)
    except OSError as error:
        if error.errno in DISK_FULL and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


class GrowingFile:
    """A text file that others can read as it grows. An append lands whole or not at all.

    `ending`, such as a closing bracket, always follows what has been appended.
    """

    def __init__(self, path: Path | str, start: str = "", ending: str = "") -> None:
        self._file = open(path, "wb", buffering=0)  # noqa: SIM115
        self._ending, self._length = ending.encode(), 0
        try:
            self.append(start)
        except OSError:
            self.close()
            os.unlink(path)
            raise

    def append(self, text: str) -> None:
        added = text.encode()
        try:
            self._write(added + self._ending)
        except OSError as error:
            with suppress(OSError):  # this takes no more room than the file had
                self._file.truncate(self._length)
                self._write(self._ending)
            error.filename = self._file.name
            raise
        self._length += len(added)

    def close(self) -> None:
        self._file.close()

    def _write(self, data: bytes) -> None:
        self._file.seek(self._length)
        while data:
            data = data[self._file.write(data) :]


def sync(path: Path | str) -> None:
    """Wait until the file is on the disk itself."""
    with open(path, "r+b") as file:  # Windows syncs only what is open for writing
        os.fsync(file.fileno())


def remove_scratch_files(folder: Path) -> None:
    """Remove what `atomic_path` left when its process was killed. No writer may be at work."""
    for path in folder.glob(".*.partial*"):
        if re.fullmatch(r"\..+\.\d+\.partial(\.\w+)?", path.name):
            path.unlink(missing_ok=True)
