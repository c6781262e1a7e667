"""`detect` as one of several processes that torchrun or Slurm has started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ..errors import InputError
from ..inference.sinks.folder import RECORDS

# The variables for a process's number and for their count: torchrun's, and then srun's.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
)


def process_share() -> tuple[int, int]:
    """This process's number from 0, and how many a launcher has started."""
    # A batch script has Slurm's variables too, but is the only process unless it calls srun.
    is_script = os.environ.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in os.environ
    for names in _LAUNCHERS[:1] if is_script else _LAUNCHERS:
        if all(name in os.environ for name in names):
            rank, count = (os.environ[name] for name in names)
            if not (rank.isdecimal() and count.isdecimal() and int(rank) < int(count)):
                raise InputError(f"{names[0]}={rank} is no process among {names[1]}={count}")
            return int(rank), int(count)
    return 0, 1


@contextmanager
def failing_last(folder: Path) -> Iterator[None]:
    """torchrun ends all processes when one fails. So a bad input waits for the others' work."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield
        return
    rank, count = process_share()
    (folder / RECORDS).mkdir(parents=True, exist_ok=True)
    at_work = [FileLock(folder / RECORDS / f".process-{number}.lock") for number in range(count)]
    try:
        with at_work[rank]:
            yield
    except InputError:
        for process in at_work:
            with process:
                pass
        raise
