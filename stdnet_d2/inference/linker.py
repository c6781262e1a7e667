"""From a detector's boxes to a video's results, through the linker that the settings name."""

from collections import deque
from dataclasses import replace

import numpy as np

from ..linking import TubeletLinker, TubeletVideoLinker, VideoLinker
from ..naming.namer import Namer
from ..naming.track_names import TrackNames
from ..structures import SAVED_DECIMALS, BoxTable
from .records import Found, Frame, FrameResult
from .settings import Settings

# With MODEL.CLASSES_COMPETE these give an object one box, whose class may flicker along a track.
_ONE_BOX_AN_OBJECT = "STDnet", "STDnetLite", "STDnetDense", "LSTT"


class Linker:
    """Push one video's frames in order. Each comes back once it is final; with `live`, at once."""

    def __init__(self, settings: Settings, fps: float, live: bool) -> None:
        self._linker = _build(settings, fps, live) if settings.link else None
        self._waiting: deque[Frame] = deque()
        self._names = None
        if settings.uses_namer:
            self._names = TrackNames(
                Namer.of_numbers(settings.namer), fps, live, _unclear(settings)
            )

    def push(self, found: Found) -> list[FrameResult]:
        frame, detections, correlation, blobs = found
        self._waiting.append(frame)
        if self._linker is None:
            return self._results([(frame.number, detections.as_table(frame.number))])
        linked = self._linker.push(
            frame.number, detections, frame.size, frame.camera, frame.cut, correlation
        )
        if blobs is None:  # as from a loader that is not ours
            self._names = None
        elif self._names:
            linked = self._names.push(blobs, linked)
        return self._results(linked)

    def finish(self) -> list[FrameResult]:
        linked = self._linker.finish() if self._linker else []
        return self._results(self._names.finish(linked) if self._names else linked)

    def _results(self, linked: list[tuple[int, BoxTable]]) -> list[FrameResult]:
        frames = [self._waiting.popleft() for _ in linked]
        return [
            FrameResult(number, frame.image, _as_saved(boxes), frame.size)
            for frame, (number, boxes) in zip(frames, linked, strict=True)
        ]


def _build(settings: Settings, fps: float, live: bool) -> VideoLinker | TubeletVideoLinker:
    per_class = not (settings.classes_compete and settings.architecture in _ONE_BOX_AN_OBJECT)
    if settings.link_method == "tracks":
        return VideoLinker(settings.threshold, fps, live, per_class, _unclear(settings))
    tubelets = TubeletLinker(
        length=settings.tubelet_length,
        affinity_weight=settings.affinity_weight,
        steady_deviation=settings.steady_deviation if settings.confidence_variability else None,
        suppress=settings.suppression,
        per_class=per_class,
    )
    return TubeletVideoLinker(tubelets)


def _unclear(settings: Settings) -> int | None:
    named = settings.names_unclear_tracks
    return settings.result_classes.index(settings.unclear_class) if named else None


def _as_saved(boxes: BoxTable) -> BoxTable:
    """Best first and rounded as in result files, so that scoring those gives the same digits."""
    corners = boxes.xyxy.round(SAVED_DECIMALS)
    corners[:, 2:] -= corners[:, :2]
    order = np.argsort(-boxes.score, kind="stable")
    return replace(boxes, xywh=corners.round(SAVED_DECIMALS))[order]
