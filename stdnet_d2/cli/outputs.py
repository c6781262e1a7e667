"""An output folder in which earlier results may be replaced, but labels and footage never are."""

import json
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..files import atomic_path

_LEDGER = ".written"  # the name and size of each file that a command wrote here


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        ledger = path / _LEDGER
        self._written: dict[str, int] = json.loads(ledger.read_text()) if ledger.is_file() else {}

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            target = self.path / name
            if target.is_file() and self._written.get(name) != target.stat().st_size:
                raise InputError(
                    f"{target}: is not an earlier result, and would be overwritten; "
                    "move it or change --output"
                )

    def record(self, file: Path) -> None:
        self._written[file.name] = file.stat().st_size
        with atomic_path(self.path / _LEDGER) as scratch:
            scratch.write_text(json.dumps(self._written))
