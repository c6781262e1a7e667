"""Linking a recorded video with hindsight, in a window that slides over it."""

from typing import NamedTuple

import numpy as np

from ...structures import BoxTable
from ..detections import FrameDetections
from .confirming import Identities, identify
from .following import Frame, follow
from .gaps import fill_gaps
from .joining import Joins, find_joins
from .paths import Paths
from .rescoring import Travel, gain_by_history, rescored, trust_in_travel
from .settings import Settings
from .shapes import gain_by_shape
from .smoothing import smooth
from .state import BOX, NONE, Scene
from .steadying import move, poses_of
from .tables import Revised, tables_of

# Frames wait until there are so many, or they hold so many boxes. Then the oldest become final.
MOST_WAITING = 1200
MOST_BOXES = 300_000
KEPT_BACK = 4  # one part in so many waits on, to be the others' future
JOIN_ROUNDS = 2  # short pieces show their speed only once they are joined


class _Held(NamedTuple):
    number: int
    time: float  # in steps
    size: tuple[int, int] | None
    found: FrameDetections
    boxes: np.ndarray  # BOX: those of `found` that are on a track
    camera: np.ndarray


class RecordedLinker:
    """One shot: the frames between two cuts."""

    def __init__(self, last_id: int = 0) -> None:
        self.last_id = last_id
        self._scene = Scene()
        self._held: list[_Held] = []
        self._final = 0  # the first frames held were returned, and are now the others' past
        self._known = Identities()  # of those frames' boxes
        self._previous = np.zeros(0, np.int64)  # of the first boxes held, as joins have left it
        self._waiting_boxes = 0

    def push(self, index: int, frame: Frame, settings: Settings) -> list[tuple[int, BoxTable]]:
        self._scene, boxes, _, camera = follow(self._scene, frame, settings)
        time = self._held[-1].time + frame.steps if self._held else 0.0
        self._held.append(_Held(index, time, frame.size, frame.found, boxes, camera))
        self._waiting_boxes += len(frame.found.scores)
        waiting = len(self._held) - self._final
        if waiting < MOST_WAITING and self._waiting_boxes < MOST_BOXES:
            return []
        # Whether a track goes on, or is joined, must be known before its end is final.
        future = max(waiting // KEPT_BACK, settings.longest_gap + 1)
        return self._release(len(self._held) - future, settings) if waiting >= 2 * future else []

    def finish(self, settings: Settings) -> list[tuple[int, BoxTable]]:
        return self._release(len(self._held), settings) if self._held else []

    def _release(self, stop: int, settings: Settings) -> list[tuple[int, BoxTable]]:
        """Link all that is held, and return the frames up to `stop` that are still due."""
        held = self._held
        boxes = np.frombuffer(bytearray().join(frame.boxes.data for frame in held), BOX)
        frames = np.repeat(np.arange(len(held)), [len(frame.boxes) for frame in held])
        clock, poses = np.array([f.time for f in held]), poses_of([f.camera for f in held])
        move(boxes, frames, np.linalg.inv(poses))
        previous = boxes["previous"] - (self._scene.serial - len(boxes))
        previous[: len(self._previous)] = self._previous
        previous = previous.clip(NONE)
        joined, rounds = previous, []
        for _ in range(JOIN_ROUNDS):
            rounds.append(find_joins(boxes, clock[frames], joined, len(self._known.ids), settings))
            joined = rounds[-1].applied_to(joined)

        paths = Paths.of(joined)
        path, at = boxes.take(paths.rows), frames[paths.rows]
        travel, is_due = Travel.along(path, paths, settings), (at >= self._final) & (at < stop)
        times = clock[at]
        known, shown = identify(path, times, paths, is_due, self._known, self.last_id, settings)
        self.last_id, path["class_id"] = known.ids.max(initial=self.last_id), known.names
        smooth(path, times, paths, settings)
        gains, untracked_gain = _gains(path, paths, travel, settings)
        path["score"] = rescored.py_func(path["score"], gains, len(held))
        filled = fill_gaps(path, at, paths, clock)
        move(path, at, poses)
        move(filled.boxes, filled.frames, poses)
        around_gaps = np.minimum(shown[filled.before], shown[filled.before + 1])
        indices, found = [f.number for f in held], [f.found for f in held]
        tables = tables_of(
            *(indices, found, held[0].size),
            lambda scores: rescored.py_func(scores, untracked_gain, len(held)),
            Revised(path, at, shown),
            Revised(filled.boxes, filled.frames, around_gaps),
        )
        released = list(zip(indices, tables, strict=True))[self._final : stop]

        # Keep as much of the past as a later track may be joined to.
        dropped = max(stop - settings.longest_gap, 0)
        first, last = frames.searchsorted([dropped, stop])
        place = np.empty_like(paths.rows)
        place[paths.rows] = np.arange(len(place))
        self._known = Identities(*(column[place[first:last]] for column in known))
        for joins in rounds:
            previous = Joins(*(rows[joins.tails < last] for rows in joins)).applied_to(previous)
        self._previous = previous[first:] - first
        self._held, self._final = held[dropped:], stop - dropped
        self._waiting_boxes = sum(len(frame.found.scores) for frame in held[stop:])
        return released


def _gains(
    path: np.ndarray, paths: Paths, travel: Travel, settings: Settings
) -> tuple[np.ndarray, float]:
    """For each box on a track, and for those that are too faint to start one."""
    trust = trust_in_travel(settings)
    by_shape = trust * gain_by_shape(path, paths, travel.lately, settings.threshold)
    by_history = gain_by_history.py_func
    return by_shape + by_history(*travel, trust), by_shape.min(initial=0) + by_history(
        0, 0, 1, trust
    )
