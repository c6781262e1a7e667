"""The linkers of one video: frames are pushed in order, and come back once they are final."""

from dataclasses import replace

import numpy as np

from ..structures import BoxTable
from .detections import FrameDetections
from .tracks.linker import TrackLinker
from .tracks.state import Tracks
from .tubelets.linker import History, TubeletLinker

LinkedFrames = list[tuple[int, BoxTable]]


class VideoLinker:
    """Links one video's detections into tracks."""

    def __init__(
        self,
        threshold: float,
        fps: float,
        live: bool,
        per_class: bool = False,
        unclear_class: int | None = None,
    ) -> None:
        self._threshold = threshold
        self._linker, self._tracks = TrackLinker(per_class), Tracks()
        self._ids: dict[int, int] = {}

    def push(
        self,
        index: int,
        found: FrameDetections,
        size: tuple[int, int] | None,
        camera: np.ndarray | None = None,
        cut: bool = False,
        correlation: np.ndarray | None = None,
    ) -> LinkedFrames:
        if cut:
            self._tracks = Tracks(last_id=self._tracks.last_id)
        linked, self._tracks = self._linker.step(found, self._tracks, correlation, size)
        for track in linked.ids[linked.scores >= self._threshold].tolist():
            self._ids.setdefault(track, len(self._ids) + 1)
        ids = [self._ids.get(track, -1) for track in linked.ids.tolist()]
        table = FrameDetections(*linked[:3]).as_table(index)
        return [(index, replace(table, track=np.array(ids, np.int64)).best_first())]

    def finish(self) -> LinkedFrames:
        return []


class TubeletVideoLinker:
    """STDnet-ST's linker in the same shape. It only rescores, so the rows keep their order."""

    def __init__(self, linker: TubeletLinker) -> None:
        self._linker, self._history = linker, History()

    def push(
        self,
        index: int,
        found: FrameDetections,
        size: tuple[int, int] | None,
        camera: np.ndarray | None = None,
        cut: bool = False,
        correlation: np.ndarray | None = None,
    ) -> LinkedFrames:
        history = History() if cut else self._history
        scores, self._history = self._linker.step(found, history, correlation)
        return [(index, found._replace(scores=scores).as_table(index))]

    def finish(self) -> LinkedFrames:
        return []
