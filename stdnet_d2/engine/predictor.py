"""The pipeline with Detectron2's `Instances` as its results."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from detectron2.structures import Instances

from ..inference import FrameResult, load_pipeline
from ..inference.inputs import frame_size, numbered_copies
from ..model_zoo import DEFAULT_MODEL
from .model_io import as_instances


class VideoPredictor:
    """Call it with each BGR frame of a video in order, and `reset()` it between videos.

    That uses past frames alone, as live video must. `detect_video` also looks ahead.

    Args:
        model: a zoo name, a checkpoint, an ONNX file, or a config whose MODEL.WEIGHTS is trained.
        runtime: overrides TEST.RUNTIME: "torch", "onnxruntime" or "openvino".
        fps: the frame rate, by which tracks measure time.

    Attributes:
        classes: the names that `pred_classes` index.
    """

    def __init__(
        self,
        model: str | Path | CfgNode = DEFAULT_MODEL,
        runtime: str | None = None,
        fps: float = 30.0,
    ) -> None:
        self.pipeline, self.fps = load_pipeline(model, runtime=runtime), fps
        self.classes = list(self.pipeline.classes)
        self.reset()

    def reset(self) -> None:
        given: list[np.ndarray] = []
        frames = enumerate(given.pop() for _ in iter(int, 1))
        self._given, self._results = given, self.pipeline.run(frames, live=True, fps=self.fps)

    def __call__(self, frame: np.ndarray) -> Instances:
        """(H, W, 3) uint8 -> `pred_boxes`, `scores` and `pred_classes` on the CPU, best first.

        With the track linker, also `track_ids`, which are -1 until a track is confirmed.
        """
        frame_size(frame)  # refused here, it does not end the video
        self._given.append(frame)
        try:
            return self._as_instances(next(self._results))
        except BaseException:
            self.reset()  # a generator that has raised gives nothing more
            raise

    def detect_video(self, frames: Iterable[np.ndarray]) -> Iterator[Instances]:
        """The detections of each frame of one whole video, in order; they trail the input."""
        results = self.pipeline.run(numbered_copies(frames), live=False, fps=self.fps)
        return map(self._as_instances, results)

    def _as_instances(self, result: FrameResult) -> Instances:
        return as_instances(result.boxes, result.size, self.pipeline.settings.gives_tracks)
