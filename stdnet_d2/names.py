"""Names of videos, which become the names of their result files."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

_NAME_BYTES = 200  # leaves room for suffixes within the usual limit of 255


def unique_names(choices: Sequence[tuple[str, str]]) -> list[str]:
    """A name for each (short, long) pair, no two of which are one file on any system.

    The short name stays if no other pair has it. Otherwise it is the long one, maybe numbered.
    """
    uses = Counter(folded(usable(short)) for short, _ in choices)
    taken = set(uses)
    series: dict[str, Iterator[str]] = {}  # resumed, or many equal names would take squared time
    names = []
    for short, long in choices:
        name = usable(short)
        if uses[folded(name)] > 1:
            if folded(usable(long)) == folded(name) and folded(name) not in series:
                taken.discard(folded(name))
            longer = series.setdefault(folded(usable(long)), numbered(long))
            name = next(name for name in longer if folded(name) not in taken)
        taken.add(folded(name))
        names.append(name)
    return names


def numbered(name: str) -> Iterator[str]:
    """name, name_2, name_3 and so on."""
    yield (name := usable(name))
    yield from (f"{name}_{number}" for number in count(2))


def usable(name: str) -> str:
    """Short enough for a file, and not hidden."""
    return name.encode(errors="ignore")[-_NAME_BYTES:].decode(errors="ignore").lstrip(".") or "_"


def folded(name: str) -> str:
    """Equal for names that macOS or Windows would take for one file."""
    return unicodedata.normalize("NFC", name).casefold()
