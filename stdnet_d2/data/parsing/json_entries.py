"""JSON lists of objects, read so that a fault names its entry."""

from collections.abc import Callable
from typing import Any

from ...errors import InputError
from .values import integer, number

Entry = dict[str, Any]
_FIRST_NAMED_TRACK = 10**9  # ids such as UUIDs get numbers clear of the numeric ones


def each(entries: Any, place: str, take: Callable[[Entry], Any]) -> None:
    """Pass each object of a JSON list to `take`, and name the one that it fails on."""
    if not isinstance(entries, list):
        raise InputError(f"{place} must be a list")
    for index, entry in enumerate(entries):
        try:
            if not isinstance(entry, dict):
                raise ValueError("not an object")
            take(entry)
        except KeyError as error:
            raise InputError(f"{place}[{index}] has no {error}") from error
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{place}[{index}]: {error}") from error


def insert(table: dict[Any, Any], key: Any, value: Any, what: str) -> None:
    if key in table:
        raise ValueError(f"{what} {key!r} is used twice")
    table[key] = value


def look_up(table: dict[Any, Any], key: Any, what: str) -> Any:
    if key not in table:
        raise ValueError(f"{what} {key!r:.40} is not defined in the labels")
    return table[key]


def bbox(entry: Entry) -> list[float]:
    if not isinstance(values := entry["bbox"], list) or len(values) != 4:
        raise ValueError("bbox must be [x, y, width, height]")
    return [number(value, "a value of bbox") for value in values]


def attributes(entry: Entry) -> Entry:
    """What CVAT adds to a COCO annotation."""
    return extra if isinstance(extra := entry.get("attributes"), dict) else {}


def track_id(entry: Entry, named: dict[str, int]) -> int:
    """The track of a COCO entry, or -1. Ids that are text are numbered in `named`."""
    places = (
        *map(entry.get, ("instance_id", "id_track", "track_id")),
        attributes(entry).get("track_id"),
    )
    value = next((value for value in places if value is not None), -1)
    if isinstance(value, str) and not value.removeprefix("-").isdecimal():
        return named.setdefault(value, _FIRST_NAMED_TRACK + len(named))
    return max(integer(value, "the track id"), -1)
