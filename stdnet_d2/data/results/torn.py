"""Reading our own results after a power cut, which may leave half a row, or zeros for the last."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..parsing.text import read_json, read_text
from .notes import note_path

logger = logging.getLogger(__name__)


def whole_lines(path: Path, result: Path, separator: str, cells: int) -> list[str]:
    """A file's lines, with the torn ones empty. Our rows have at least `cells` cells."""
    lines = read_text(path).split("\n")
    if not _is_ours(result):
        return lines
    whole = _without_zeros(lines)
    if re.fullmatch(rf"[-+.\de{separator}]+", last := whole[-1]):
        usual = whole[0].count(separator) if len(whole) > 1 and whole[0] else cells - 1
        if last.count(separator) < usual or not last[-1].isdigit():
            whole[-1] = ""
    if whole != lines:
        _warn(path)
    return whole


def whole_entries(path: Path) -> Any:
    """A JSON file's content. Ours is a list with an entry on each line."""
    try:
        return read_json(path)
    except InputError as error:
        if not _is_ours(path):
            raise
        lines = [line.strip("[],") for line in _without_zeros(read_text(path).split("\n"))]
        if not (lines[-1].startswith("{") and lines[-1].endswith("}")):
            lines.pop()
        try:
            entries = json.loads(f"[{','.join(filter(None, lines))}]")
        except (RecursionError, ValueError):
            raise error from None
    _warn(path)
    return entries


def _is_ours(result: Path) -> bool:
    return note_path(result.absolute()).is_file()


def _without_zeros(lines: list[str]) -> list[str]:
    return ["" if "\0" in line else line for line in lines]


def _warn(path: Path) -> None:
    logger.warning("%s: was not written to its end, as after a power cut; the rest is read", path)
