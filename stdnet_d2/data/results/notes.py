"""The hidden file beside each result, which holds what the result's own format has no place for."""

import json
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ..parsing.text import read_json
from ..parsing.values import frame_size, number


class Note(NamedTuple):
    classes: tuple[str, ...] = ()
    size: tuple[int, int] | None = None
    fps: float | None = None
    threshold: float | None = None


def note_path(result: Path) -> Path:
    return result.with_name(f".{result.name}.about")


def write_note(result: Path, note: Note) -> None:
    note_path(result).write_text(json.dumps(note._asdict(), default=float) + "\n")


def read_note(result: Path) -> Note:
    """An empty note for results that have none, such as another detector's."""
    if not (path := note_path(result.absolute())).is_file():
        return Note()
    entries = read_json(path)
    try:
        size, fps, threshold = map(entries.get, ("size", "fps", "threshold"))
        return Note(
            tuple(map(str, entries["classes"])),
            frame_size(*size) if size else None,
            number(fps, "fps") if fps else None,
            number(threshold, "threshold") if threshold else None,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not the class names, size and rate of {result.name}") from error
