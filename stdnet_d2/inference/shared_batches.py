"""Frames of several cameras in one call of a network."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Condition

import numpy as np

_CALLS_AT_ONCE = 2  # one is stacked and copied while the other runs


class SharedBatches:
    """Each thread gives one frame. Those that come while the network is busy go in together.

    No frame waits for a batch to fill, so a slow or dead camera delays no other.
    """

    def __init__(self, run: Callable[[np.ndarray], np.ndarray]) -> None:
        """`run` takes and gives arrays whose first axis is the frames."""
        self._run = run
        self._waiting: dict[Future[np.ndarray], np.ndarray] = {}
        self._calls = 0
        self._changed = Condition()

    def __call__(self, frame: np.ndarray, most: int) -> np.ndarray:
        """The result of `frame`, from a batch of at most `most` frames of its shape."""
        own: Future[np.ndarray] = Future()
        if batch := self._join(own, frame, most):
            try:
                results = self._run(stacked(list(batch.values())))
                for future, result in zip(batch, results, strict=True):
                    future.set_result(result)
            except BaseException as error:  # the other threads would wait for good
                for future in batch:
                    if not future.done():
                        future.set_exception(error)
            finally:
                with self._changed:
                    self._calls -= 1
                    self._changed.notify_all()
        return own.result()

    def _join(self, own: Future, frame: np.ndarray, most: int) -> dict[Future, np.ndarray]:
        """The batch that this thread is to run; none if another has taken its frame."""
        with self._changed:
            waiting = self._waiting
            waiting[own] = frame
            self._changed.wait_for(lambda: own not in waiting or self._calls < _CALLS_AT_ONCE)
            if own not in waiting:
                return {}
            alike = [f for f in waiting if f is not own and waiting[f].shape == frame.shape]
            self._calls += 1
            return {future: waiting.pop(future) for future in [own, *alike[: most - 1]]}


def stacked(frames: list[np.ndarray]) -> np.ndarray:
    """`np.stack`, but one frame is not copied."""
    return np.stack(frames) if len(frames) > 1 else frames[0][None]
