"""A run's OUTPUT_DIR: who may write to it, and which checkpoint in it is the last whole one."""

import fcntl
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..files import remove_scratch_files
from .checkpoints.weight_files import DamagedCheckpointError, read_checkpoint

logger = logging.getLogger(__name__)


class Saved(NamedTuple):
    steps: int  # those done
    path: Path


def checkpoints_in(folder: Path) -> list[Path]:
    """Those with the names that training writes."""
    return [p for p in folder.glob("model_*") if re.fullmatch(r"model_(\d+|final)\.pth", p.name)]


def last_checkpoint(folder: Path) -> Saved | None:
    """The whole one with the most steps. Detectron2's tag file is no guide: a kill outdates it."""
    paths = checkpoints_in(folder)
    final = [path for path in paths if path.stem == "model_final"]
    numbered = sorted(set(paths) - set(final), key=lambda path: -int(path.stem.partition("_")[2]))
    # A run that was made longer has a model_final.pth that is not its last.
    found = [saved for group in (final, numbered) if (saved := _first_whole(group))]
    if paths and not found:
        raise InputError(f"{folder}: each of its checkpoints is damaged")
    return max(found, key=lambda saved: saved.steps, default=None)


def _first_whole(paths: list[Path]) -> Saved | None:
    for path in paths:
        try:
            iteration = read_checkpoint(path).get("iteration")
            return Saved(iteration + 1 if isinstance(iteration, int) else 0, path)
        except DamagedCheckpointError as error:
            logger.warning("Passing over %s", error)
    return None


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`, and clear up after one that was killed."""
    folder.mkdir(parents=True, exist_ok=True)
    # The lock is on a file that is there anyway, and it ends with the process.
    with (folder / "log.txt").open("a") as log:
        try:
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is at work in {folder}: choose another folder") from None
        except OSError as error:
            logger.warning("%s cannot be locked against a second run: %s", folder, error)
        for part in folder, *(folder / "inference").glob("**/"):
            remove_scratch_files(part)
        with suppress(FileNotFoundError):
            metrics = folder / "metrics.json"
            os.truncate(metrics, metrics.read_bytes().rfind(b"\n") + 1)  # a line left half written
        yield


def refuse_earlier_run(folder: Path, advice: str) -> None:
    if checkpoints_in(folder):
        raise InputError(f"{folder} holds an earlier run: {advice}")


def set_results_aside(folder: Path) -> None:
    """Rename an earlier scoring's folder, so that its files neither mix with new ones nor go."""
    results = folder / "inference"
    if results.is_dir() and any(results.iterdir()):
        names = (folder / f"inference_{number}" for number in count(1))
        aside = results.rename(next(name for name in names if not name.exists()))
        logger.info("Moved the earlier results to %s", aside)
