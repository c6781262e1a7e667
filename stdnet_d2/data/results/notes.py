"""The hidden file beside each result, which holds what the result's own format has no place for."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ...files import GrowingFile
from ..parsing.text import read_json, read_text
from ..parsing.values import frame_index, frame_size, number

Size = tuple[int, int]


class Note(NamedTuple):
    classes: tuple[str, ...] = ()
    size: Size | None = None
    fps: float | None = None
    threshold: float | None = None
    resized: tuple[tuple[int, Size], ...] = ()  # from each of these frames on, the size is another

    def size_at(self, frame: int) -> Size | None:
        place = bisect_right(self.resized, frame, key=lambda change: change[0])
        return self.resized[place - 1][1] if place else self.size


def note_path(result: Path) -> Path:
    return result.with_name(f".{result.name}.about")


@contextmanager
def note_writer(result: Path, note: Note) -> Iterator[Callable[[int, Size], None]]:
    """Write the note, and yield a function to be told the size of each frame, in their order."""
    start, _, end = json.dumps(note._asdict(), default=float).rpartition("[]")
    latest, separator = note.size, ""

    def add(frame: int, size: Size) -> None:
        nonlocal latest, separator
        if size != latest:
            file.append(f"{separator}[{frame}, {size[0]}, {size[1]}]")
            latest, separator = size, ", "

    with closing(GrowingFile(note_path(result), f"{start}[", f"]{end}\n")) as file:
        yield add


def read_note(result: Path) -> Note:
    """An empty note for results that have none, such as another detector's."""
    if not (path := note_path(result.absolute())).is_file():
        return Note()
    if not read_text(path).strip("\0"):  # the power failed as it was written
        return Note()
    entries = read_json(path)
    try:
        size, fps, threshold = map(entries.get, ("size", "fps", "threshold"))
        changes = [(frame_index(i), frame_size(w, h)) for i, w, h in entries.get("resized", ())]
        return Note(
            tuple(map(str, entries["classes"])),
            frame_size(*size) if size else None,
            number(fps, "fps") if fps else None,
            number(threshold, "threshold") if threshold else None,
            tuple((frame, new) for frame, new in changes if new),
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not the class names, size and rate of {result.name}") from error
