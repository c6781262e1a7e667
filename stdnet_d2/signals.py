"""Ctrl-C, SIGTERM and a closed terminal, put off until the work so far can be saved."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Event

# A launcher passes on the signal that a terminal has just sent to all. That is no second Ctrl-C.
_ECHO_SECONDS = 1.0


class Interrupted(SystemExit):
    """A stop between two steps. The exit status is the shell's for the signal."""


@contextmanager
def handling_signals(handle: Callable[[int], None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Windows has no hang-up, and nohup asks for it to be ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    earlier = {n: signal.signal(n, lambda received, _: handle(received)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


class StopRequest(Event):
    """An event that a signal sets, inside `listening()`. A second Ctrl-C does not wait.

    Args:
        notice: what to tell the user when the signal comes.
    """

    def __init__(self, notice: str = "") -> None:
        super().__init__()
        self.notice = notice
        self.signal = 0  # the first one received
        self._since = 0.0

    def listening(self) -> AbstractContextManager[None]:
        return handling_signals(self._note)

    def raise_if_made(self) -> None:
        if self.signal:
            raise Interrupted(128 + self.signal)

    def _note(self, number: int) -> None:
        if not self.signal:
            self.signal, self._since = number, time.monotonic()
            self.set()
            with suppress(OSError):  # the same Ctrl-C may have ended a `| tee`
                os.write(2, f"\n{self.notice}\n".encode() if self.notice else b"")
        elif number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
            raise KeyboardInterrupt


def leave_process_group(_worker: int) -> None:
    """For loader workers: a signal to the whole job must not end them before the step does."""
    os.setpgrp()
