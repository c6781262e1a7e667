"""Zip archives, as labelling tools deliver them, read like the folders that they hold."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from os.path import isfile
from pathlib import Path

from ...errors import InputError
from ...video.frame_files import VIDEO_SUFFIXES
from .folders import SeveralSplits, files

_INNER_FOLDERS = ("annotations", "gt", "videos")
MAX_MEMBERS = 2_000_000
MAX_GROWTH = 200  # label text shrinks by less, and images hardly at all
_ALWAYS_FINE = 64 << 20  # bytes
_UTF8_FLAG = 0x800


def archive_of(path: Path) -> Path | None:
    return next(
        (p for p in (path, *path.parents) if p.suffix.lower() == ".zip" and isfile(p)), None
    )


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """`path`, or its place in a temporary copy if it is or lies in a zip file, as a.zip/val does.

    The copy lasts as long as the process, since frames are read later. Errors name the archive.
    """
    if (archive := archive_of(path)) is None:
        yield path
        return
    _, folder, top = _unpack(archive.resolve(), archive.stat().st_mtime_ns)
    inside = path.relative_to(archive)

    def as_named(text: object) -> str:
        return str(text).replace(str(folder), str(archive))

    try:
        yield top / inside if (top / inside).exists() else folder / inside
    except SeveralSplits as error:
        splits = {name: Path(as_named(split)) for name, split in error.splits.items()}
        raise SeveralSplits(path, splits) from error
    except InputError as error:
        raise InputError(as_named(error)) from error


@cache
def _unpack(archive: Path, changed_at: int) -> tuple[tempfile.TemporaryDirectory, Path, Path]:
    """What keeps the copy alive, the archive's own root in it, and the root of its content."""
    scratch = tempfile.TemporaryDirectory(prefix="stdnet-d2-")
    base = Path(scratch.name).resolve()
    try:
        with zipfile.ZipFile(archive) as opened:
            _check_size(archive, members := opened.infolist(), base)
            _mend_names(members)
            wrapper = _wrapping_folder(opened.namelist())
            top = base / (wrapper or (archive.name if archive.stem == "videos" else archive.stem))
            top.mkdir()
            folder = base if wrapper else top
            opened.extractall(folder, members)  # it keeps them all inside, and makes no links
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # last: a password
        raise InputError(f"{archive}: not a readable zip archive: {error}") from error
    # An export without frames needs its video, which readers look for in ../videos.
    (base / "videos").mkdir()
    for video in files(archive.parent, *VIDEO_SUFFIXES):
        (base / "videos" / video.name).symlink_to(video)
    return scratch, folder, top


def _mend_names(members: list[zipfile.ZipInfo]) -> None:
    """macOS writes UTF-8 names without the flag that says so."""
    for member in members:
        if not member.flag_bits & _UTF8_FLAG:
            with suppress(UnicodeError):
                member.filename = member.filename.encode("cp437").decode()


def _wrapping_folder(members: list[str]) -> str | None:
    """Zipping a folder puts everything under its name."""
    tops = {name.partition("/")[:2] for name in members if not name.startswith("__MACOSX/")}
    name, slash = tops.pop() if len(tops) == 1 else ("", "")
    return name if slash and name[:1] not in "." and name.lower() not in _INNER_FOLDERS else None


def _check_size(archive: Path, members: list[zipfile.ZipInfo], place: Path) -> None:
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS or size > max(MAX_GROWTH * archive.stat().st_size, _ALWAYS_FINE):
        raise InputError(
            f"{archive}: unpacks to {len(members):,} files of {size >> 20:,} MiB, past the limit "
            f"of {MAX_MEMBERS:,} files and {MAX_GROWTH} times its own size; unpack it yourself"
        )
    if size > shutil.disk_usage(place).free:
        raise InputError(
            f"{archive}: its {size >> 20:,} MiB do not fit into {place.parent}; "
            "unpack it yourself, or set TMPDIR"
        )
