"""Training for a given time, in place of a given number of steps."""

import time
from typing import Any

from detectron2.engine import HookBase

from .processes import largest_in_any_process


class Clock(HookBase):
    """Stretches the config's schedule of SOLVER.MAX_ITER steps over `seconds`, and ends the run.

    It takes the place of the LRScheduler hook. `trainer.max_iter` becomes its running estimate.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.spent = 0.0
        self.share = 0.0  # of the schedule, before the current step
        self._first_step = 0.0  # which fills the loader, and must not use up the warm-up

    def before_train(self) -> None:
        self._started = time.monotonic() - self.spent

    def before_step(self) -> None:
        trainer, before = self.trainer, self.spent
        self.spent = largest_in_any_process(time.monotonic() - self._started)
        if trainer.iter <= 1:
            self._first_step = before = self.spent
        left = self.seconds - self.spent
        self.share = 1 - left / (self.seconds - self._first_step) if left > 0 else 1.0
        planned = trainer.cfg.SOLVER.MAX_ITER
        if left <= self.spent - before:  # there is time for one more step like the last
            trainer.max_iter = trainer.iter + 1
        else:
            expected = round(trainer.iter / self.share) if self.share > 0 else planned
            trainer.max_iter = max(expected, trainer.iter + 2)
        trainer.set_learning_rates(min(int(self.share * planned), planned - 1))
        rate = trainer.optimizer.param_groups[0]["lr"]
        trainer.storage.put_scalar("lr", rate, smoothing_hint=False)

    def state_dict(self) -> dict[str, Any]:
        return {"spent": self.spent, "first_step": self._first_step}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.spent, self._first_step = float(state["spent"]), float(state["first_step"])
