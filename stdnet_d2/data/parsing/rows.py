"""Text files of numeric rows: the parser and the printer that all such formats share."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from ...errors import InputError
from .text import read_text

MAX_VALUE = 2**53  # past this, whole numbers are no longer exact
_MAX_HEADING_LINES = 100
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I | re.A)
_COMMENT = re.compile(r"\s*#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's #REF! or #N/A
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}(\.\d{3})+(?![\d.])")
_DECIMALS = re.compile(r"\.(?!\d{3}(?!\d))|(?<!\d)0?\.|\d{4}\.")  # a point that groups no digits
_PADDING = ' \t,;"\xa0\x1a'

# What headers call the columns whose place matters.
_HEADER_WORDS = {
    "frame": "frame frameid frameindex frameidx framenumber frameno",
    "id": "id trackid targetid objectid track",
    "x": "x left bbleft bboxleft xmin x1 xtl",
    "y": "y top bbtop bboxtop ymin y1 ytl",
    "cx": "cx xc xcenter centerx",
    "cy": "cy yc ycenter centery",
    "w": "w width bbwidth bboxwidth",
    "h": "h height bbheight bboxheight",
    "score": "score conf confidence flag",
    "class": "class classid cls category categoryid objectcategory label",
    "corner": "x2 y2 xmax ymax xbr ybr right bottom",  # known, so as not to pass for w and h
}
_COLUMN_OF = {word: name for name, words in _HEADER_WORDS.items() for word in words.split()}


@dataclass(frozen=True)
class Rows:
    """The numbers in a file, and the means to name the line that a row came from."""

    path: Path
    values: np.ndarray  # (N, columns) float64
    lines: list[str]  # the whole file; lines that hold no row are empty

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def error(self, row: int, cause: str) -> InputError:
        number, _ = next(islice(_numbered(self.lines), row, None))
        return InputError(f"{self.path}:{number}: {cause}")

    def refuse(self, faulty: np.ndarray, column: int, cause: str) -> None:
        """Raise for the first faulty row. `{}` in `cause` stands for its value in `column`."""
        if faulty.any():
            row = int(faulty.argmax())
            raise self.error(row, cause.replace("{}", f"{self.values[row, column]:.12g}", 1))

    def integers(self, column: int, what: str) -> np.ndarray:
        whole = self.values[:, column].astype(np.int64)
        self.refuse(whole != self.values[:, column], column, f"{what} {{}} is not a whole number")
        return whole

    def require_width(self, allowed: range, columns: Sequence[str]) -> None:
        if len(self.values) and self.width not in allowed:
            raise self.error(0, f"{self.width} columns, but rows here are {','.join(columns)}")


def read_rows(path: Path, columns: Sequence[str]) -> Rows:
    """Parse rows split by commas, semicolons, tabs or spaces, below any title and header.

    `columns` names what the format expects. A header may give them in another order.
    """
    return parse_rows(path, read_text(path).split("\n"), columns)


def parse_rows(path: Path, lines: list[str], columns: Sequence[str]) -> Rows:
    header = _blank_heading(path, lines, columns)
    if not any(lines):
        return Rows(path, np.empty((0, len(columns))), lines)
    if header and (order := _column_order(path, header, columns)) != list(range(len(header))):
        lines = _picked(path, _with_plain_commas(path, lines), order, len(header))
    try:
        values = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        lines = _with_plain_commas(path, lines)
        try:
            values = np.loadtxt(lines, delimiter=",", comments=None, ndmin=2)
        except ValueError as error:
            raise _first_fault(path, lines) from error
    rows = Rows(path, values, lines)
    if not (usable := np.abs(values) <= MAX_VALUE).all():
        row, column = np.argwhere(~usable)[0]
        raise rows.error(row, f"column {column + 1} holds {values[row, column]}: no usable number")
    return rows


def _numbered(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _blank_heading(path: Path, lines: list[str], columns: Sequence[str]) -> list[str]:
    """Empty the lines above the first row. Return the header's cells, if there is one."""
    header: list[str] = []
    titles: list[int] = []
    for index, line in enumerate(lines):
        words = re.split(r'[\s,;"]+', line[:1000].strip(_PADDING))
        numbers = [bool(_NUMBER.fullmatch(word)) for word in words]
        # A damaged first row must not pass for a title.
        if not _COMMENT.match(line) and (numbers[0] or 2 * sum(numbers) > len(words)):
            return header
        cells = line[:1000].lstrip("# ").rstrip(_PADDING)
        names = re.split(r"[,;\t]", cells) if re.search(r"[,;\t]", cells) else cells.split()
        if sum(_plain(name) in _COLUMN_OF for name in names) >= 3:
            header = names
        elif words[0] and not _COMMENT.match(line):
            titles.append(index + 1)
        lines[index] = ""
        if len(titles) > _MAX_HEADING_LINES:
            break
    if len(titles) > (_MAX_HEADING_LINES if header else 0):
        raise InputError(f"{path}:{titles[0]}: expected rows of numbers: {','.join(columns)}")
    return header


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _column_order(path: Path, header: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Where the header puts each of `columns`, up to the first that it lacks."""
    names = [_COLUMN_OF.get(_plain(cell), _plain(cell)) for cell in header]
    if "cx" in columns:
        names = [f"c{name}" if name in ("x", "y") else name for name in names]
    # MOT's own header ends in x,y,z, a place in the world, so a name's first use counts.
    places = [names.index(c) if c in names else None for c in map(_plain, columns)]
    in_order = all(place in (index, None) for index, place in enumerate(places))
    order: list[int] = []
    for index, place in enumerate(places):
        # Among columns in their usual order, an unfamiliar name is another word for the usual one.
        if in_order and index < len(names) and names[index] not in _HEADER_WORDS:
            place = index
        if place is None:
            break
        order.append(place)
    if len(order) <= columns.index("h") or any(p is not None for p in places[len(order) :]):
        raise InputError(
            f"{path}: the header ({','.join(header)}) has no column {columns[len(order)]}; "
            f"rows here are {','.join(columns)}"
        )
    return order


def _picked(path: Path, lines: Sequence[str], order: Sequence[int], width: int) -> list[str]:
    picked = list(lines)
    for number, line in _numbered(lines):
        if not max(order) < len(cells := line.split(",")) <= width:
            raise InputError(f"{path}:{number}: {len(cells)} columns; the header has {width}")
        picked[number - 1] = ",".join([cells[index] for index in order])
    return picked


def _with_plain_commas(path: Path, lines: list[str]) -> list[str]:
    """The same lines, without comments, quotes and trailing separators, split by commas."""
    as_saved = lines
    lines = [line.replace('"', "").rstrip(_PADDING).strip() for line in lines]
    lines = ["" if line[:1] == "#" and _COMMENT.match(line) else line for line in lines]
    number, first = next(_numbered(lines), (1, ""))
    if not first:
        raise InputError(f"{path}: holds no rows of numbers")
    text = "\n".join(lines)
    if ";" in first:
        separator = ";"
    elif "," in first and not re.search(r"\d\s+[-\d]", first):
        for number, line in _numbered(as_saved):
            if '"' in line and (cell := re.search(r'"-?\d+,\d+(\.\d+)?"', line)):
                raise InputError(
                    f"{path}:{number}: {cell[0]} holds a comma; write numbers as 1234.5"
                )
        return lines
    else:
        separator = "\t" if first.count("\t") > 3 and " " not in first else " "
    if "," in text:  # with another separator, a comma is a spreadsheet's decimal mark
        if "." in text or not re.search(r",(?!\d{3}\b)", text):
            number = text.count("\n", 0, text.index(",")) + 1
            raise InputError(
                f"{path}:{number}: a comma here may be a decimal mark or a separator; "
                "use one separator throughout, and write numbers as 1234.5"
            )
        text = text.replace(",", ".")
    elif separator != " " and (grouped := _THOUSANDS.search(text)) and not _DECIMALS.search(text):
        number = text.count("\n", 0, grouped.start()) + 1
        raise InputError(
            f"{path}:{number}: {grouped[0]} may be {grouped[0].replace('.', '')} or a decimal "
            "number; write numbers without thousands separators, or split the rows by commas"
        )
    text = re.sub(r"[^\S\n]+", ",", text) if separator == " " else text.replace(separator, ",")
    return text.split("\n")


def _first_fault(path: Path, lines: Sequence[str]) -> InputError:
    first, width = next((number, line.count(",") + 1) for number, line in _numbered(lines))
    for number, line in _numbered(lines):
        cells = [cell.strip() for cell in line.split(",")]
        for column, cell in enumerate(cells, 1):
            if not _NUMBER.fullmatch(cell):
                found = f"holds {cell[:40]!r}, not a number" if cell else "is empty"
                return InputError(f"{path}:{number}: column {column} {found}")
        if len(cells) != width:
            return InputError(f"{path}:{number}: {len(cells)} columns; line {first} has {width}")
    return InputError(f"{path}: not rows of numbers")
