"""An output folder in which earlier results may be replaced, but labels and footage never are.

Runs share nothing but the folder. Each name has a hidden folder of its own, with:
- locks, which the system frees when a process dies;
- a workspace, where outputs grow until they are moved into place;
- a receipt for each output: an empty file, named by the output's checksum, source and recipe. So it
  appears at once, and even on a full disk.
"""

import hashlib
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from ...data.results import note_path
from ...errors import InputError
from ...files import sync

RECORDS = ".records"
_UNFINISHED = "unfinished"


class _Receipt(NamedTuple):
    checksum: str
    source: str
    recipe: str
    suffix: str


class Outputs:
    """The files of one name in a folder, such as clip.txt and clip.mp4, made from one source."""

    def __init__(self, folder: Path, name: str, source: str) -> None:
        self.folder, self.name, self.source = folder, name, _digest(source)
        self.records = folder / RECORDS / name
        self.workspace = self.records / "workspace"

    def path(self, suffix: str) -> Path:
        return self.folder / (self.name + suffix)

    def is_done(self, suffix: str, recipe: str) -> bool:
        """Whether this output is there, whole and unchanged, and was made by this recipe."""
        return any(receipt.recipe == _digest(recipe) for receipt in self._receipts_of(suffix))

    def publish(self, recipe: str | None = "") -> list[Path]:
        """Move the workspace's outputs into the folder, and return their new paths.

        `recipe` stands for all that shaped them apart from the source. None marks them as
        unfinished, and then they do not replace whole ones.
        """
        made = {p.name.removeprefix(self.name): p for p in self.workspace.glob("[!.]*")}
        self.require_replaceable(made)
        if recipe is None and any(
            receipt.recipe != _UNFINISHED
            for suffix in made
            for receipt in self._receipts_of(suffix)
        ):
            return []
        for suffix, path in made.items():
            for file in _files_of(path):
                sync(file)
            earlier = {receipt for receipt in self._receipts() if receipt.suffix == suffix}
            how = _UNFINISHED if recipe is None else _digest(recipe)
            receipt = _Receipt(_checksum(path), self.source, how, suffix)
            if (note := note_path(path)).exists():
                sync(note)
                note.replace(note_path(self.path(suffix)))
            # Both receipts hold while the files change places, so a kill blocks no later run.
            (self.records / "-".join(receipt)).touch()
            if self.path(suffix).is_dir():
                self.path(suffix).rename(self.records / "replaced")
            path.replace(self.path(suffix))
            shutil.rmtree(self.records / "replaced", ignore_errors=True)
            for outdated in earlier - {receipt}:
                (self.records / "-".join(outdated)).unlink()
        return [self.path(suffix) for suffix in made]

    def discard_unfinished(self, suffix: str) -> None:
        if any(receipt.recipe == _UNFINISHED for receipt in self._receipts_of(suffix)):
            self.path(suffix).unlink()
            note_path(self.path(suffix)).unlink(missing_ok=True)

    def require_replaceable(self, suffixes: Iterable[str]) -> None:
        for suffix in suffixes:
            target = self.path(suffix)
            is_free = not target.exists() or (target.is_dir() and not any(target.iterdir()))
            if not (is_free or self._receipts_of(suffix)):
                raise InputError(
                    f"{target}: is not an earlier result, or has been edited, and would be "
                    "overwritten; move it or change --output"
                )

    def has_another_source(self) -> bool:
        return any(
            receipt.source != self.source and self.path(receipt.suffix).exists()
            for receipt in self._receipts()
        )

    def _receipts(self) -> list[_Receipt]:
        names = os.listdir(self.records) if self.records.is_dir() else []
        return [_Receipt(*name.split("-")) for name in names if name.count("-") == 3]

    def _receipts_of(self, suffix: str) -> list[_Receipt]:
        """Those that fit the output as it is now."""
        receipts = [receipt for receipt in self._receipts() if receipt.suffix == suffix]
        checksum = receipts and self.path(suffix).exists() and _checksum(self.path(suffix))
        return [receipt for receipt in receipts if receipt.checksum == checksum]


@contextmanager
def claim(
    folder: Path, names: Iterable[str], source: str, suffixes: Sequence[str]
) -> Iterator[Outputs]:
    """Hold the first of `names` that no other source has, in this run or any other.

    `source` stands for what the outputs are made from. A run on the same source is waited for.
    """
    for name in names:
        outputs = Outputs(folder, name, source)
        if outputs.has_another_source():
            continue
        if not outputs.records.exists():  # leave no trace in a folder of labels
            outputs.require_replaceable(suffixes)
        outputs.records.mkdir(parents=True, exist_ok=True)
        with FileLock(outputs.records / f"{outputs.source}.lock"):
            try:
                held = FileLock(outputs.records / "name.lock").acquire(timeout=0)
            except Timeout:
                continue
            with held:
                if outputs.has_another_source():
                    continue
                outputs.require_replaceable(suffixes)
                with _working_in(outputs):
                    yield outputs
                return
    raise InputError(
        f"{outputs.path(suffixes[0])}: was made from another input, and would be overwritten; "
        "move it or change --output"
    )


@contextmanager
def _working_in(outputs: Outputs) -> Iterator[None]:
    """A fresh workspace. Errors name its files by the places that the user knows."""
    for left in outputs.workspace, outputs.records / "replaced":  # by a killed run
        shutil.rmtree(left, ignore_errors=True)
    outputs.workspace.mkdir()
    hidden, known = str(outputs.workspace), str(outputs.folder)
    try:
        yield
    except OSError as error:
        if error.errno:
            error.filename = str(error.filename or outputs.path("")).replace(hidden, known)
        raise
    except InputError as error:
        raise InputError(str(error).replace(hidden, known)) from error
    finally:
        shutil.rmtree(outputs.workspace, ignore_errors=True)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _files_of(output: Path) -> list[Path]:
    """YOLO's output is a folder."""
    return sorted(filter(Path.is_file, output.glob("[!.]*"))) if output.is_dir() else [output]


def _checksum(output: Path) -> str:
    total = 0
    for path in _files_of(output):
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                total = zlib.crc32(block, total)
    return f"{total:08x}"
