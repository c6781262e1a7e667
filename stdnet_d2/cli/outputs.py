"""An output folder in which earlier results may be replaced, but labels and footage never are."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data.formats.coco import read_json
from ..errors import InputError
from ..files import atomic_path

_SIZES = ".written"  # the name and size of each file or YOLO folder that a command wrote here
_SOURCES = ".sources"  # for each of those names, a fingerprint of the video that it came from


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def require_free(self, names: Iterable[str]) -> None:
        written = self._read(_SIZES)
        for name in names:
            target = self.path / name
            if target.is_dir():
                foreign = name not in written and any(target.iterdir())
            else:
                foreign = target.exists() and written.get(name) != target.stat().st_size
            if foreign:
                raise InputError(
                    f"{target}: is not an earlier result, and would be overwritten; "
                    "move it or change --output"
                )

    def record(self, file: Path) -> None:
        self._update(_SIZES, file.name, file.stat().st_size)

    @contextmanager
    def recording(self, file: Path, source: str) -> Iterator[Path]:
        """Record `file`, and the fingerprint of its video, once the block has written it."""
        yield file
        self.record(file)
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
