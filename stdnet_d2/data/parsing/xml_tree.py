"""XML as a tree that knows its line numbers, with no entities and a bounded depth."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...errors import InputError
from .text import check_size

MAX_DEPTH = 64
LINE = " line"  # the attribute that holds an element's line; no XML name has a space


def read_xml(path: Path) -> Element:
    check_size(path)
    parser, builder, depth = expat.ParserCreate(), TreeBuilder(), 0

    def refuse(cause: str) -> NoReturn:
        raise InputError(f"{path}:{parser.CurrentLineNumber}: {cause}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_DEPTH:
            refuse(f"nested deeper than the limit of {MAX_DEPTH}")
        attributes[LINE] = str(parser.CurrentLineNumber)
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = lambda *_: refuse("declares an entity; label files need none")
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: its encoding
        refuse(f"not readable XML: {str(error).partition(': line')[0]}")
    return builder.close()


@contextmanager
def reading(path: Path, element: Element) -> Iterator[None]:
    """Give a fault in this element its file and line."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, ValueError) as error:
        cause = f"<{element.tag}> has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}:{element.get(LINE)}: {cause}") from error


def text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()
