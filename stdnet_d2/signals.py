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
    earlier = {
        number: signal.signal(number, lambda received, _: handle(received))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def set_on_interrupt(stop: Event) -> AbstractContextManager[None]:
    """Make a signal ask for a stop, so that files are finished. A second one insists."""

    def ask(number: int) -> None:
        if stop.is_set() and number != signal.SIGHUP:  # a shell repeats its terminal's hang-up
            raise KeyboardInterrupt
        stop.set()

    return handling_signals(ask)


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
