"""Where a run's messages go."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..files import DISK_FULL

_FORMAT = logging.Formatter("[%(asctime)s] %(message)s", "%m/%d %H:%M:%S")


class _LogFile(logging.FileHandler):
    """Silent on a full disk, which the next write that matters reports."""

    def handleError(self, record: logging.LogRecord) -> None:
        if not _is_disk_full(sys.exc_info()[1]):
            super().handleError(record)

    def close(self) -> None:
        with suppress(OSError):
            super().close()


@contextmanager
def logging_to(folder: Path, rank: int) -> Iterator[None]:
    """All goes to log.txt. The terminal gets ours, and none of Detectron2's running commentary."""
    folder.mkdir(parents=True, exist_ok=True)
    file = _LogFile(folder / (f"log.txt.rank{rank}" if rank else "log.txt"), encoding="utf-8")
    terminal = logging.StreamHandler(sys.stdout)
    terminal.addFilter(lambda record: rank == 0 and _is_for_the_user(record))
    with ExitStack() as stack:
        stack.callback(file.close)
        for logger in map(logging.getLogger, ("stdnet_d2", "detectron2", "fvcore")):
            stack.callback(logger.setLevel, logger.level)
            stack.callback(setattr, logger, "propagate", logger.propagate)
            logger.setLevel(logging.INFO)
            logger.propagate = False
            for handler in file, terminal:
                handler.setFormatter(_FORMAT)
                logger.addHandler(handler)
                stack.callback(logger.removeHandler, handler)
        # TensorBoard's thread prints its error, and then raises it in the training loop too.
        report = threading.excepthook
        threading.excepthook = lambda e: None if _is_disk_full(e.exc_value) else report(e)
        stack.callback(setattr, threading, "excepthook", report)
        yield


def _is_for_the_user(record: logging.LogRecord) -> bool:
    # An exception that Detectron2 logs is raised as well.
    serious = record.levelno >= logging.ERROR and not record.exc_info
    return serious or record.name.startswith("stdnet_d2")


def _is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in DISK_FULL
