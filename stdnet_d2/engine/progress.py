"""The progress of training and of scoring."""

import logging
import time
from collections.abc import Iterator
from typing import Any

from detectron2.engine import HookBase
from detectron2.utils import comm
from tqdm import tqdm

from .processes import failing_together, raise_if_stopped

logger = logging.getLogger(__name__)

_SHOWN = {"total_loss": "loss", "rcn/region_recall": "region recall", "data_time": "loading s"}
_WINDOW = 50  # iterations that each figure is averaged over


class Progress(HookBase):
    """A bar on a terminal, and a line in the log at every twentieth of the run."""

    def before_train(self) -> None:
        self._started, self._twentieths = time.monotonic(), 0
        self._bar = tqdm(
            total=self.trainer.max_iter, initial=self.trainer.start_iter, leave=False, disable=None
        )

    def after_step(self) -> None:
        trainer = self.trainer
        self._bar.total, done = trainer.max_iter, trainer.iter + 1
        self._bar.update()
        spent = time.monotonic() - self._started
        if trainer.iter == trainer.start_iter:
            self._first_step = spent  # it fills the loader, so it says little of the others
        if (twentieths := 20 * done // trainer.max_iter) <= self._twentieths:
            return
        self._twentieths = twentieths
        histories = trainer.storage.histories()
        figures = [
            f"{label} {histories[key].avg(_WINDOW):.3f}"
            for key, label in _SHOWN.items()
            if key in histories
        ]
        pace = (spent - self._first_step) / max(trainer.iter - trainer.start_iter, 1)
        left = pace * (trainer.max_iter - done)
        times = f"{tqdm.format_interval(spent)} spent, {tqdm.format_interval(left)} left"
        self._bar.clear()
        logger.info("%d/%d  %s  %s", done, trainer.max_iter, "  ".join(figures), times)

    def after_train(self) -> None:
        self._bar.close()


class WatchedFrames:
    """A test loader with a progress bar, which ends early when the run is to stop."""

    def __init__(self, frames: Any, name: str) -> None:
        self.frames, self.name = frames, name

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Any]:
        logger.info("Scoring %s", self.name)
        hidden = None if comm.is_main_process() else True
        for batch in tqdm(self.frames, unit="frame", leave=False, disable=hidden):
            raise_if_stopped()
            yield batch
        with failing_together():  # learn of the others' faults before waiting for their results
            pass
