"""Detections for a video, one frame at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.structures import Instances
from torch import nn

from ..config import with_overrides
from ..errors import InputError
from ..model_zoo import find_checkpoint
from .checkpoints.checkpointer import Checkpointer, adopt_fitted_settings, stored_config
from .data.loaders import ModelInput, VideoInputs
from .export.runtimes import ExportedModel, fastest_form
from .stream import VideoStream


class VideoPredictor:
    """Call it with each BGR frame of a video in order, and `reset()` it between videos.

    That uses past frames alone, as live video must. For a recorded video, `detect_video` lets
    LSTT look ahead too.

    Args:
        model: a zoo name, a checkpoint, or a config whose MODEL.WEIGHTS is trained.
        runtime: overrides TEST.RUNTIME: "torch", "onnxruntime" or "openvino".

    Attributes:
        classes: the names that `pred_classes` index.
    """

    def __init__(
        self, model: str | Path | CfgNode = "stdnet_st_lite", runtime: str | None = None
    ) -> None:
        self.cfg = resolve_config(model)
        if runtime:
            with_overrides(self.cfg, ["TEST.RUNTIME", runtime])
        self.model = fastest_form(load_detector(self.cfg), self.cfg)
        numbers = map(str, range(1, self.cfg.MODEL.ROI_HEADS.NUM_CLASSES + 1))
        self.classes: list[str] = list(self.cfg.DATASETS.CLASSES or numbers)
        self.reset()

    def reset(self) -> None:
        self._live = VideoInputs(self.cfg), VideoStream(self.cfg, live=True)

    def __call__(self, frame: np.ndarray) -> Instances:
        """(H, W, 3) uint8 -> `pred_boxes`, `scores` and `pred_classes` on the CPU, best first.

        With the track linker, also `track_ids`.
        """
        as_input, stream = self._live
        with torch.no_grad():
            (result,) = stream.push(0, self.model([_model_input(as_input, 0, frame)])[0])
        return result.instances

    @torch.no_grad()
    def detect_video(self, frames: Iterable[np.ndarray]) -> Iterator[Instances]:
        """The detections of each frame of one whole video, in order; they may trail the input."""
        as_input, stream = VideoInputs(self.cfg), VideoStream(self.cfg, live=False)
        inputs = (_model_input(as_input, index, frame) for index, frame in enumerate(frames))
        if isinstance(self.model, ExportedModel):
            outputs = self.model.overlapping(inputs)
        else:
            outputs = (self.model([frame])[0] for frame in inputs)
        for index, output in enumerate(outputs):
            yield from (result.instances for result in stream.push(index, output))
        yield from (result.instances for result in stream.finish())


def _model_input(as_input: VideoInputs, index: int, frame: np.ndarray) -> ModelInput:
    shape, dtype = getattr(frame, "shape", ()), getattr(frame, "dtype", type(frame))
    if dtype != np.uint8 or shape[2:] != (3,) or 0 in shape:
        raise InputError(f"a frame is a BGR uint8 array of shape (H, W, 3), not {dtype} {shape}")
    return {**as_input(frame), "frame_id": index}


def load_detector(cfg: CfgNode) -> nn.Module:
    detector = build_model(cfg).eval()
    Checkpointer(detector, cfg).load(cfg.MODEL.WEIGHTS)
    return detector


def resolve_config(model: str | Path | CfgNode) -> CfgNode:
    if not isinstance(model, CfgNode):
        cfg = stored_config(find_checkpoint(model))
        if cfg is None:
            raise InputError(f"{model}: holds weights but no config; load it through a config")
        return cfg
    if not model.MODEL.WEIGHTS:
        raise InputError("the config has no MODEL.WEIGHTS, so its model is untrained")
    cfg = model.clone()
    cfg.defrost()
    cfg.MODEL.WEIGHTS = find_checkpoint(cfg.MODEL.WEIGHTS)
    if trained := stored_config(cfg.MODEL.WEIGHTS):
        adopt_fitted_settings(cfg, trained)
    return cfg
