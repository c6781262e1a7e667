"""Label files as text or JSON, and lists of class names."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...limits import MAX_FILE_BYTES, MAX_SETTINGS_BYTES


def check_size(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > limit:
        raise InputError(f"{path}: larger than the limit of {limit >> 20:,} MiB for such a file")


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    check_size(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from error


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: nested too deeply, or holds an overlong number") from error


def read_class_names(path: Path) -> tuple[str, ...]:
    """One name a line. Blank lines do not count."""
    lines = (line.strip() for line in read_text(path, MAX_SETTINGS_BYTES).split("\n"))
    return checked_class_names([line for line in lines if line], path)


def checked_class_names(names: Sequence[str], source: Path | str) -> tuple[str, ...]:
    if not names:
        raise InputError(f"{source}: names no classes")
    for name, count in Counter(names).items():
        if not name.strip():
            raise InputError(f"{source}: a class has an empty name")
        if count > 1:
            raise InputError(f"{source}: the class {name!r} is listed {count} times")
        if "\0" in name:
            raise InputError(f"{source}: not UTF-8 text; save the file as UTF-8")
    return tuple(names)
