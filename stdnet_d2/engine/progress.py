"""Training progress: a bar on a terminal, and a line in the log at every twentieth of the run."""

import logging
import time

from detectron2.engine import HookBase
from tqdm import tqdm

logger = logging.getLogger(__name__)

_SHOWN = {"total_loss": "loss", "rcn/region_recall": "region recall", "data_time": "loading s"}
_WINDOW = 50  # iterations that each figure is averaged over


class Progress(HookBase):
    def before_train(self) -> None:
        self._started = time.monotonic()
        self._bar = tqdm(
            total=self.trainer.max_iter, initial=self.trainer.start_iter, leave=False, disable=None
        )

    def after_step(self) -> None:
        self._bar.update()
        trainer = self.trainer
        done = trainer.iter + 1
        if done % max(trainer.max_iter // 20, 1) and done < trainer.max_iter:
            return
        histories = trainer.storage.histories()
        figures = [
            f"{label} {histories[key].avg(_WINDOW):.3f}"
            for key, label in _SHOWN.items()
            if key in histories
        ]
        spent = time.monotonic() - self._started
        left = spent / (done - trainer.start_iter) * (trainer.max_iter - done)
        times = f"{tqdm.format_interval(spent)} spent, {tqdm.format_interval(left)} left"
        self._bar.clear()
        logger.info("%d/%d  %s  %s", done, trainer.max_iter, "  ".join(figures), times)

    def after_train(self) -> None:
        self._bar.close()
