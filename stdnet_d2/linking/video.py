"""The linkers of one video: frames are pushed in order, and come back once they are final."""

import math
from dataclasses import replace

import numpy as np

from ..structures import BoxTable
from .detections import FrameDetections
from .tracks.following import Frame
from .tracks.live import TrackLinker, Tracks
from .tracks.recorded import RecordedLinker
from .tracks.settings import MOST_FRAMES
from .tubelets.linker import History, TubeletLinker

LinkedFrames = list[tuple[int, BoxTable]]
_LEAST_THRESHOLD = 1e-3  # scores are measured in thresholds


class VideoLinker:
    """Links one video's detections into tracks. Only confirmed tracks get an id; the rest have -1.

    Args:
        threshold: the score from which the detector is believed. Push weaker boxes too.
        fps: of the frame numbers, whether or not every frame is pushed.
        live: return each frame at once. Otherwise frames are held, and linked with hindsight.
        per_class: link classes apart. Otherwise a track's boxes vote on its class.
        unclear_class: for a track whose votes are split.
    """

    def __init__(
        self,
        threshold: float,
        fps: float,
        live: bool,
        per_class: bool = False,
        unclear_class: int | None = None,
    ) -> None:
        self._linker = TrackLinker(per_class, fps=fps, unclear_class=unclear_class)
        self.set_threshold(threshold)
        self._fps, self._live = fps, live
        self._tracks, self._shot = Tracks(), RecordedLinker()
        self._first: Frame | None = None  # waits, since a still image needs no tracker
        self._frames = self._index = 0
        self._size: tuple[int, int] | None = None
        self._interval = math.inf  # the least difference of frame numbers

    def set_threshold(self, threshold: float) -> None:
        self._linker = replace(self._linker, threshold=max(float(threshold), _LEAST_THRESHOLD))

    def push(
        self,
        index: int,
        found: FrameDetections,
        size: tuple[int, int] | None,
        camera: np.ndarray | None = None,
        cut: bool = False,
        correlation: np.ndarray | None = None,
    ) -> LinkedFrames:
        """The frames that are now final, in order.

        Args:
            size: the frame's (width, height). No track crosses a change of it, or a `cut`.
            camera: (2, 3), from the previous frame's pixels to this one's.
            correlation: ρ between the previous frame's regions and this one's.
        """
        frame = Frame(found.standardized(), size, camera, correlation, self._steps_to(index))
        if camera is not None and not self._linker.knows_camera:
            self._linker = replace(self._linker, knows_camera=True)
        cut = cut or size != self._size or frame.steps > MOST_FRAMES
        before, self._index, self._size, self._frames = self._index, index, size, self._frames + 1
        if self._live:
            tracks = self._tracks.after_a_cut() if cut else self._tracks
            linked, self._tracks = self._linker.link(frame, tracks)
            return [(index, linked.as_table(index))]
        first, self._first = self._first, frame if self._frames == 1 else None
        if self._first:
            return []
        if first:
            self._shot.push(before, first, self._linker)
        ended = self._end_shot(self._linker) if cut else []
        return ended + self._shot.push(index, frame, self._linker)

    def finish(self) -> LinkedFrames:
        """The frames that are still held. In a still image, every believed box gets an id."""
        still, self._first = self._first, None
        if not still:
            return self._end_shot(replace(self._linker, most_evidence=self._frames))
        believed = still.found.scores >= self._linker.threshold
        ids = np.where(believed, believed.cumsum(), -1)
        return [(self._index, still.found.as_table(self._index, ids))]

    def _end_shot(self, settings: TrackLinker) -> LinkedFrames:
        rest = self._shot.finish(settings)
        self._shot = RecordedLinker(self._shot.last_id)
        return rest

    def _steps_to(self, index: int) -> float:
        """The time since the last frame, in usual intervals."""
        if not self._frames:
            return 1.0
        passed = max(index - self._index, 1)
        if passed < self._interval:
            self._interval, self._linker = passed, replace(self._linker, fps=self._fps / passed)
        return passed / self._interval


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
