"""Ctrl-C and SIGTERM, put off until training is between two steps."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

# A launcher passes on the signal that a terminal has just sent to all. That is no second Ctrl-C.
_ECHO_SECONDS = 1.0


class Interrupted(SystemExit):
    """A stop between two steps. The exit status is the shell's for the signal."""


@contextmanager
def handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
    earlier = {
        number: signal.signal(number, lambda received, _: handle(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class StopRequest:
    """Notes a signal for the training loop to act on. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self._signal = 0
        self._since = 0.0

    def listening(self) -> AbstractContextManager[None]:
        return handling_signals(self._note)

    def raise_if_made(self) -> None:
        if self._signal:
            raise Interrupted(128 + self._signal)

    def _note(self, number: int) -> None:
        if not self._signal:
            self._signal, self._since = number, time.monotonic()
            with suppress(OSError):  # the same Ctrl-C may have ended a `| tee`
                os.write(2, b"\nStopping after this step. Ctrl-C again stops without saving.\n")
        elif number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
            raise KeyboardInterrupt


def leave_process_group(_worker: int) -> None:
    """For loader workers: a signal to the whole job must not end them before the step does."""
    os.setpgrp()
