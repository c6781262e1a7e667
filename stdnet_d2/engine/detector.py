"""Any Detectron2 model as the pipeline's detector."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.structures import Instances
from torch import nn

from ..config import with_overrides
from ..config.ignored import INFERENCE, refusing_ignored
from ..errors import InputError
from ..inference import Pipeline, Settings
from ..inference.dense_detector import DenseDetector
from ..inference.onnx_detectors import onnx_detector
from ..inference.onnx_file import OnnxFile
from ..inference.records import Detector, Found, Prepared
from ..inference.runtimes import own_gpu
from ..model_zoo import find_checkpoint, onnx_in_zoo
from ..modeling import STDnetDense, STDnetLite
from ..modeling.tuning import tune_for_inference
from .checkpoints.checkpointer import (
    Checkpointer,
    adopt_fitted_settings,
    starting_config,
    stored_config,
)
from .checkpoints.weight_files import read_checkpoint
from .data.batches import ModelInput
from .export import can_export, to_onnx
from .model_io import OutputReader, as_instances, model_inputs


class TorchDetector:
    def __init__(self, cfg: CfgNode, model: nn.Module) -> None:
        self.cfg, self.model = cfg, model
        self.correlate = Settings.of_config(cfg).correlate
        self._one_at_a_time = Lock()  # a model's own threads take every core

    def __call__(self, inputs: Iterator[Prepared], live: bool) -> Iterator[Found]:
        read = OutputReader(self.correlate)
        for given in model_inputs(inputs, self.cfg, live):
            with self._one_at_a_time, torch.no_grad():
                (output,) = self.model([given])
            yield read(given, output)


class ExportedModel(nn.Module):
    """An ONNX runtime in the place of `model`, for the inputs of `build_video_test_loader`."""

    def __init__(self, detector: Detector, model: nn.Module) -> None:
        super().__init__()
        self.detector, self.model = detector, model

    def forward(self, batched_inputs: list[ModelInput]) -> list[dict[str, Instances]]:
        if "prepared" not in batched_inputs[0]:  # from another loader
            return self.model(batched_inputs)
        found = self.detector((given["prepared"] for given in batched_inputs), live=True)
        return [{"instances": as_instances(f.detections.as_table(0), f.frame.size)} for f in found]


def fastest_form(model: nn.Module, cfg: CfgNode) -> nn.Module:
    """`model` for inference alone, as TEST.RUNTIME and TEST.PRECISION say."""
    runtime, settings = cfg.TEST.RUNTIME, Settings.of_config(cfg)
    tuned = tune_for_inference(model, settings.precision)
    shipped = _shipped_file(model, cfg) if runtime != "torch" else None
    if runtime == "auto":  # on a CPU, STDnetLite's many small steps are quicker as a graph
        suits = shipped or (isinstance(model, STDnetLite) and can_export(model))
        allowed = settings.precision == "auto" and not settings.correlate
        runtime = "onnxruntime" if suits and allowed and cfg.MODEL.DEVICE == "cpu" else "torch"
    if runtime == "torch":
        return tuned
    file = (
        replace(shipped, settings=settings) if shipped else OnnxFile(to_onnx(model, cfg), settings)
    )
    return ExportedModel(onnx_detector(file, runtime, cfg.MODEL.DEVICE), tuned)


def _shipped_file(model: nn.Module, cfg: CfgNode) -> OnnxFile | None:
    """What `detect` runs for a zoo model, if `model` still is that one. Their scores then agree."""
    if not (path := onnx_in_zoo(cfg.MODEL.WEIGHTS)):
        return None
    shipped = read_checkpoint(path.with_suffix(".pth"))["model"]
    weights = model.state_dict()
    same = weights.keys() == shipped.keys() and all(
        torch.equal(weights[name].cpu(), shipped[name]) for name in shipped
    )
    return OnnxFile.read(path) if same else None


def pipeline_for(cfg: CfgNode, model: nn.Module) -> Pipeline:
    """A pipeline around `model` as it is now. The model may go on training."""
    return Pipeline(Settings.of_config(cfg), as_detector(cfg, fastest_form(model, cfg)))


def as_detector(cfg: CfgNode, model: nn.Module) -> Detector:
    if isinstance(model, ExportedModel):
        return model.detector
    if isinstance(model, STDnetDense):
        on_gpu = model.device.type != "cpu"
        return DenseDetector(Settings.of_config(cfg), partial(_maps, model), on_gpu, max_at_once=1)
    return TorchDetector(cfg, model)


@torch.no_grad()
def _maps(model: STDnetDense, planes: np.ndarray, threads: int) -> np.ndarray:
    return model.maps(torch.from_numpy(planes)).permute(0, 2, 3, 1).float().cpu().numpy()


def load_torch_pipeline(model: str | Path | CfgNode, overrides: Sequence[str] = ()) -> Pipeline:
    cfg = with_overrides(resolve_config(model), overrides)
    if cfg.MODEL.DEVICE == "cuda" and torch.cuda.is_available():
        cfg.MODEL.DEVICE = f"cuda:{own_gpu(torch.cuda.device_count())}"
    return pipeline_for(cfg, load_detector(cfg))


def load_detector(cfg: CfgNode) -> nn.Module:
    with refusing_ignored(cfg, INFERENCE, lambda: starting_config(cfg)) as watched:
        detector = build_model(watched).eval()
    Checkpointer(detector, cfg).load(cfg.MODEL.WEIGHTS)
    return detector


def resolve_config(model: str | Path | CfgNode) -> CfgNode:
    """The config of a zoo model or a checkpoint, or a copy of one with what training fitted."""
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
