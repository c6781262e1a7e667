"""`stdnet_d2.track`: the pipeline for a program of your own."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from ..errors import InputError
from ..model_zoo import DEFAULT_MODEL
from ..threads import read_ahead
from ..video.live import LiveSource
from ..video.sources import open_source
from .loading import load_pipeline
from .pipeline import Pipeline
from .records import FrameResult


@dataclass(frozen=True, eq=False)
class TrackedFrame:
    """A frame and the objects of its confirmed tracks, best first."""

    index: int  # from 0
    image: np.ndarray  # (H, W, 3) BGR
    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    scores: np.ndarray
    classes: np.ndarray  # indices into `class_names`
    ids: np.ndarray  # from 1; all -1 for a model that does not link into tracks
    class_names: tuple[str, ...]

    def to_supervision(self) -> Any:
        """As `supervision.Detections`, with `tracker_id` and the data field `class_name`."""
        import supervision

        return supervision.Detections(
            xyxy=self.boxes,
            confidence=self.scores,
            class_id=self.classes,
            tracker_id=self.ids if (self.ids >= 0).all() else None,
            data={"class_name": np.array(self.class_names)[self.classes]},
        )


def track(
    source: str | int | os.PathLike | Iterable[np.ndarray],
    model: Any = DEFAULT_MODEL,
    *,
    live: bool = False,
    fps: float | None = None,
    **options: Any,
) -> Iterator[TrackedFrame]:
    """Each frame of one video with its tracked objects.

    Args:
        source: a video file, a folder of frames, a camera's number, a stream's address, or an
            iterable of BGR uint8 arrays.
        model: a zoo name, an ONNX file, a checkpoint, or a `Pipeline` that is already loaded.
        live: link a file from past frames alone, as all other sources are.
        fps: the frame rate, if the source does not state it rightly. Arrays are taken as 30.
        options: `runtime`, `device`, `scale`, `settings` and `link`, as for `load_pipeline`.
    """
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"fps is a number of frames a second above 0, not {fps}")
    if isinstance(model, Pipeline) and options:
        raise InputError(f"give {', '.join(options)} to load_pipeline, which made this model")
    pipeline = model if isinstance(model, Pipeline) else load_pipeline(model, **options)
    if not isinstance(source, str | int | os.PathLike):
        results = pipeline.run(enumerate(source), live=True, fps=fps or 30.0, keep_images=True)
        return (_tracked(result, result.image, pipeline) for result in results)

    frames = open_source(source)
    live = live or isinstance(frames, LiveSource)
    numbered = frames.read()
    first = list(islice(numbered, 1))  # a camera knows its rate only once it has given a frame
    fps = fps or frames.fps
    results = pipeline.run(chain(first, numbered), live=live, fps=fps, keep_images=live)
    if live:
        return (_tracked(result, result.image, pipeline) for result in results)
    # Results trail by more frames than memory holds, so the file is decoded a second time.
    pairs = zip(results, read_ahead(open_source(source).read()), strict=False)
    return (_tracked(result, image, pipeline) for result, (_, image) in pairs)


def _tracked(result: FrameResult, image: Any, pipeline: Pipeline) -> TrackedFrame:
    boxes = result.boxes
    tracks = pipeline.settings.gives_tracks
    boxes = boxes[boxes.track >= 0 if tracks else boxes.score >= pipeline.threshold]
    columns = boxes.xyxy, boxes.score, boxes.class_id, boxes.track
    return TrackedFrame(result.index, image, *columns, pipeline.classes)
