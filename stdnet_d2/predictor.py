"""Detections for a video, one frame at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.structures import Instances

from .checkpoint import Checkpointer, adopt_fitted_settings, stored_config
from .data.loaders import model_input
from .errors import InputError
from .model_zoo import find_checkpoint
from .modeling.temporal import FrameResult, VideoStream
from .modeling.tuning import tune_for_inference


class VideoPredictor:
    """Call it with each BGR frame of a video in order, and `reset()` it between videos.

    That uses past frames alone, as live video must. For a recorded video, `detect_video` lets
    LSTT look ahead too.

    Args:
        model: a zoo name, a checkpoint, or a config whose MODEL.WEIGHTS is trained.

    Attributes:
        classes: the names that `pred_classes` index.
    """

    def __init__(self, model: str | Path | CfgNode = "stdnet_st_lite") -> None:
        self.cfg = _resolve(model)
        detector = build_model(self.cfg).eval()
        Checkpointer(detector, self.cfg).load(self.cfg.MODEL.WEIGHTS)
        self.model = tune_for_inference(detector, self.cfg.TEST.PRECISION)
        numbers = map(str, range(1, self.cfg.MODEL.ROI_HEADS.NUM_CLASSES + 1))
        self.classes: list[str] = list(self.cfg.DATASETS.CLASSES or numbers)
        self.reset()

    def reset(self) -> None:
        self._stream = VideoStream(self.cfg, live=True)

    def __call__(self, frame: np.ndarray) -> Instances:
        """(H, W, 3) uint8 -> `pred_boxes`, `scores` and `pred_classes` on the CPU, best first."""
        (result,) = self._push(self._stream, 0, frame)
        return result.instances

    def detect_video(self, frames: Iterable[np.ndarray]) -> Iterator[Instances]:
        """The detections of each frame of one whole video, in order; they may trail the input."""
        stream = VideoStream(self.cfg, live=False)
        for index, frame in enumerate(frames):
            yield from (result.instances for result in self._push(stream, index, frame))
        yield from (result.instances for result in stream.finish())

    @torch.no_grad()
    def _push(self, stream: VideoStream, index: int, frame: np.ndarray) -> list[FrameResult]:
        shape, dtype = getattr(frame, "shape", ()), getattr(frame, "dtype", type(frame))
        if dtype != np.uint8 or shape[2:] != (3,) or 0 in shape:
            raise InputError(
                f"a frame is a BGR uint8 array of shape (H, W, 3), not {dtype} {shape}"
            )
        inputs = {
            **model_input(frame, self.cfg.INPUT.FORMAT, self.cfg.INPUT.MAX_FRAME_SIDE),
            "frame_id": index,
        }
        return stream.push(index, self.model([inputs])[0])


def _resolve(model: str | Path | CfgNode) -> CfgNode:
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
