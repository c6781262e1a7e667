"""Writing files so that a crash never leaves half of one."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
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
        with scratch.open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        scratch.replace(path)
    except OSError as error:
        if error.errno in DISK_FULL and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def remove_scratch_files(folder: Path) -> None:
    """Remove what `atomic_path` left when its process was killed. No writer may be at work."""
    for path in folder.glob(".*.partial*"):
        if re.fullmatch(r"\..+\.\d+\.partial(\.\w+)?", path.name):
            path.unlink(missing_ok=True)
