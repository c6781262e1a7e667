"""An output folder in which earlier results may be replaced, but labels and footage never are."""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data.parsing.text import read_json
from ..errors import InputError
from ..files import atomic_path

_WRITTEN = ".written"  # the name and checksum of each file or YOLO folder that a command wrote here
_SOURCES = ".sources"  # for each of those names, what it was made from


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def require_free(self, names: Iterable[str], source: str | None = None) -> None:
        """Each name must be unused, or an unchanged earlier result, and with `source`, of that."""
        written, sources = self._read(_WRITTEN), self._read(_SOURCES)
        for name in names:
            target = self.path / name
            if not target.exists() or (target.is_dir() and not any(target.iterdir())):
                continue
            # Version 0.1.0 recorded sizes.
            if name not in written or written[name] not in (
                _checksum(target),
                target.stat().st_size,
            ):
                cause = "is not an earlier result, or has been edited"
            elif source and sources.get(name, source) != source:
                cause = "was made from another input"
            else:
                continue
            raise InputError(
                f"{target}: {cause}, and would be overwritten; move it or change --output"
            )

    @contextmanager
    def recording(self, file: Path, source: str) -> Iterator[Path]:
        """Record `file` and its source, once the block has written it."""
        yield file
        self._update(_WRITTEN, file.name, _checksum(file))
        self._update(_SOURCES, file.name, source)

    def sources(self) -> dict[str, str]:
        """By video name, the fingerprint behind the outputs that are still here."""
        outputs = {self.path / name: source for name, source in self._read(_SOURCES).items()}
        return {p.name if p.is_dir() else p.stem: s for p, s in outputs.items() if p.exists()}

    def _read(self, ledger: str) -> dict[str, Any]:
        path = self.path / ledger
        if not isinstance(entries := read_json(path) if path.is_file() else {}, dict):
            raise InputError(f"{path}: not a list of earlier results; delete it")
        return entries

    def _update(self, ledger: str, name: str, value: object) -> None:
        entries = self._read(ledger) | {name: value}  # read anew: another run may share the folder
        with atomic_path(self.path / ledger) as scratch:
            scratch.write_text(json.dumps(entries))


def _checksum(output: Path) -> str:
    total = 0
    for path in filter(Path.is_file, sorted(output.glob("[!.]*")) if output.is_dir() else [output]):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                total = zlib.crc32(block, total)
    return f"{total:08x}"
