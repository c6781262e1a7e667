"""What `detect` was given: each input under a name of its own."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from threading import Event
from typing import NamedTuple

from ..names import folded, numbered, unique_names
from ..video.addresses import masked
from ..video.frames import FrameSource
from ..video.sources import Footage, existing_path, footage_at, open_live, places_in


class Input(NamedTuple):
    name: str
    other_names: Iterator[str]  # for when other footage has that name in the output folder
    frames: FrameSource


def find_inputs(
    arguments: Sequence[str],
    as_video: bool,
    stop: Event,
    timeout: float | None,
    noting: Callable[[str], AbstractContextManager[None]],
) -> list[Input]:
    """`noting` takes the fault of one input, so that the others are still found."""
    found, places = [], []
    for argument in dict.fromkeys(arguments):
        with noting(masked(argument)):
            if live := open_live(argument, stop, timeout):
                name = re.sub(r"[^\w.]+", "-", live.label.rpartition("://")[2]).strip("-")
                found.append(Footage(name or "stream", "", live))
            else:
                places += places_in(existing_path(argument))
    for place in dict.fromkeys(places):
        with noting(str(place)):
            found += footage_at(place, as_video)
    choices = [(name, f"{place}_{name}" if place else name) for name, place, _ in found]
    names = unique_names(choices)
    taken = set(map(folded, names))
    return [
        Input(name, (other for other in numbered(long) if folded(other) not in taken), item.frames)
        for name, (_, long), item in zip(names, choices, found, strict=True)
    ]
