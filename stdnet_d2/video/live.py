"""Frames as they arrive, from a sender that may be too fast, fall silent or drop out."""

import logging
import math
import time
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .frames import FrameSource

PATIENCE = 10.0  # seconds of silence that end a connection, unless the user gives a timeout
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0  # seconds between attempts to reconnect
_BACKLOG_FRAMES, _BACKLOG_PIXELS = 64, 90_000_000
_JITTER = 0.5  # seconds that a frame may come late without having been taken late
logger = logging.getLogger(__name__)


class Picture(NamedTuple):
    """A frame as it was decoded. Its BGR takes twice the room, and a skipped one needs none."""

    to_bgr: Callable[[], np.ndarray]
    area: int  # pixels
    time: float | None  # seconds by the sender's clock, if it has one


Images = Generator[Picture, None, None]


class Arrival(NamedTuple):
    number: int
    seconds: float  # of play since the first frame
    wall_time: float  # since 1970
    drops: int  # how often the connection had been lost


class LiveSource(FrameSource):
    """Can be read once, in order, until `stop` is set or the sender's recording ends.

    A lost connection is made again. Frames that were missed meanwhile, or that the reader is too
    slow for, leave gaps in the numbers.

    Args:
        timeout: give up after this many seconds without a frame. By default a source that has
            given a frame is never given up.

    Attributes:
        latest: of the frame last read.
    """

    label: str  # for messages and file names; it holds no credentials
    sender_waits = False

    def __init__(self, stop: Event, timeout: float | None = None) -> None:
        self._stop, self._timeout = stop, timeout
        self._rate, self._aspect, self._is_recording = 0.0, Fraction(1), False
        self._cause = ""  # of the present outage
        self.latest = Arrival(-1, 0.0, 0.0, 0)

    @abstractmethod
    def _images(self) -> Images:
        """Connect once, set `_rate` and its like, and yield frames. It has a thread of its own."""

    @property
    def indices(self) -> Sequence[int]:
        return range(self.latest.number + 1)

    @property
    def fps(self) -> float:
        """Known from the first frame on. Some senders state their clock rate instead."""
        return self._rate if 0 < self._rate <= 240 else super().fps

    @property
    def pixel_aspect(self) -> Fraction:
        return self._aspect

    @property
    def stated_length(self) -> None:
        return None

    def read(
        self, indices: Sequence[int] | None = None
    ) -> Generator[tuple[int, np.ndarray], None, None]:
        backlog: SimpleQueue[tuple[Arrival, Picture] | Exception | None] = SimpleQueue()
        done = Event()
        # A driver or a name look-up can block for good, so the clock runs on this side.
        Thread(target=self._receive, args=(backlog, done), daemon=True).start()
        patience, since = self._timeout or PATIENCE, time.monotonic()
        try:
            while not self._stop.is_set():
                try:
                    item = backlog.get(timeout=0.05)
                except Empty:
                    if time.monotonic() - since < patience:
                        continue
                    silence = f"{self.label}: no frame for {patience:g} s (--timeout)"
                    item = InputError(silence + f"; {self._cause}" * bool(self._cause))
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    return
                self.latest, picture = item
                yield self.latest.number, picture.to_bgr()
                patience, since = self._timeout or math.inf, time.monotonic()
        finally:
            done.set()

    def _receive(self, backlog: SimpleQueue, done: Event) -> None:
        try:
            for arrival, picture in self._arrivals(done):
                room = min(_BACKLOG_FRAMES, _BACKLOG_PIXELS // picture.area + 1)
                while backlog.qsize() >= room and not done.is_set():
                    if self.sender_waits:
                        done.wait(0.005)
                    else:
                        with suppress(Empty):
                            backlog.get_nowait()
                if done.is_set():
                    return
                backlog.put((arrival, picture))
            backlog.put(None)
        except Exception as error:
            backlog.put(error)

    def _arrivals(self, done: Event) -> Iterator[tuple[Arrival, Picture]]:
        number, seconds, drops = -1, 0.0, 0
        started = heard = 0.0
        last_stated = None
        for picture, connection in self._reconnecting(done):
            now, period, stated = time.monotonic(), 1 / self.fps, picture.time
            if number < 0:
                number, started = 0, now
            elif connection > drops:
                missed = max(round((now - heard) / period), 1)
                number, seconds = number + missed, seconds + missed * period
            elif stated is None or last_stated is None:  # then the stated rate may be made up too
                number, seconds = number + 1, max(seconds + period, now - started - _JITTER)
            else:
                step = stated - last_stated
                number, seconds = number + 1, seconds + (step if 0 < step < PATIENCE else period)
            heard, last_stated, drops = now, stated, connection
            yield Arrival(number, seconds, time.time(), drops), picture

    def _reconnecting(self, done: Event) -> Iterator[tuple[Picture, int]]:
        """The frames of one connection after another, each with the number of its connection."""
        connection, pause = 0, _FIRST_PAUSE
        while True:
            first_heard, cause = None, "the sender hung up"
            try:
                with closing(self._images()) as images:
                    for picture in images:
                        if first_heard is None and connection:
                            logger.warning("%s: connected again", self.label)
                        first_heard, self._cause = first_heard or time.monotonic(), ""
                        yield picture, connection
            except InputError as error:
                if self._is_recording or not (connection or first_heard):
                    raise
                cause = str(error).removeprefix(f"{self.label}: ")
            if self._is_recording or done.is_set():
                return
            if first_heard:
                connection, self._cause = connection + 1, cause
                logger.warning("%s: %s; reconnecting", self.label, cause)
                if time.monotonic() - first_heard > _LONGEST_PAUSE:
                    pause = _FIRST_PAUSE
            if done.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE, (self._timeout or math.inf) / 5)
