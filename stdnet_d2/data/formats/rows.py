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
_PADDING = ' \t,;"\xa0\x1a'

# What headers call the columns whose place matters. No format has a box's far corner.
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
    "corner": "x2 y2 xmax ymax xbr ybr right bottom",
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

    `columns` names what the format expects; a header that contradicts it is an error.
    """
    lines = read_text(path).split("\n")
    if not _blank_heading(path, lines, columns):
        return Rows(path, np.empty((0, len(columns))), lines)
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


def format_rows(template: str, *columns: np.ndarray) -> Iterator[str]:
    """Print each row through a %-template, many rows to a string."""
    values = np.column_stack(columns)
    for start in range(0, len(values), 10_000):
        block = values[start : start + 10_000]
        yield (template * len(block)) % tuple(block.ravel().tolist())


def _numbered(lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _blank_heading(path: Path, lines: list[str], columns: Sequence[str]) -> bool:
    """Empty the lines above the first row, and say whether there is a row."""
    titles, has_header = [], False
    for index, line in enumerate(lines):
        cells = re.split(r'[\s,;"]+', line[:1000].strip(_PADDING))
        numbers = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        # A damaged first row still has more numbers than words, and must not pass for a title.
        if 2 * sum(numbers) > len(cells) and not cells[0].startswith("#"):
            return True
        if _is_header(f"{path}:{index + 1}", line[:1000], columns):
            has_header = True
        elif numbers[0]:
            return True
        elif cells[0] and not cells[0].startswith("#"):
            titles.append(index + 1)
        lines[index] = ""
        if len(titles) > _MAX_HEADING_LINES:
            break
    if len(titles) > (_MAX_HEADING_LINES if has_header else 0):
        raise InputError(f"{path}:{titles[0]}: expected rows of numbers: {','.join(columns)}")
    return False


def _is_header(place: str, line: str, columns: Sequence[str]) -> bool:
    cells = re.split(r"[,;\t]", line) if re.search(r"[,;\t]", line) else line.lstrip("# ").split()
    names = [_COLUMN_OF.get(re.sub(r"[\W_]", "", cell.lower())) for cell in cells]
    if sum(name is not None for name in names) < 3:
        return False
    if "cx" in columns:
        names = [f"c{name}" if name in ("x", "y") else name for name in names]
    # MOT's own header ends in x,y,z, a place in the world, so only a name's first use counts.
    for index, (name, expected) in enumerate(zip(names, columns, strict=False)):
        if name not in (None, expected, *columns[:index]) or name in columns[:index][:2]:
            raise InputError(
                f"{place}: the header calls column {index + 1} {cells[index].strip()!r}, "
                f"but rows here are {','.join(columns)}; rewrite the file in that order"
            )
    return True


def _with_plain_commas(path: Path, lines: list[str]) -> list[str]:
    """The same lines, without comments, quotes and trailing separators, split by commas."""
    lines = [line.partition("#")[0].replace('"', "").rstrip(_PADDING).strip() for line in lines]
    number, first = next(_numbered(lines), (1, ""))
    if not first:
        raise InputError(f"{path}: holds no rows of numbers")
    text = "\n".join(lines)
    if ";" in first:
        separator = ";"
    elif "," in first and not re.search(r"\d\s+[-\d]", first):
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
