"""A pipeline from a model's name or file. It imports only what that model needs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..model_zoo import DEFAULT_MODEL, find_onnx
from ..requirements import require_detectron2
from .pipeline import Pipeline
from .runtimes import has_gpu_provider


def load_pipeline(
    model: Any = DEFAULT_MODEL,
    *,
    runtime: str | None = None,
    device: str | None = None,
    scale: float | None = None,
    settings: Sequence[str] = (),
    link: bool = True,
) -> Pipeline:
    """
    Args:
        model: a zoo name, an ONNX file, a checkpoint, or a config whose MODEL.WEIGHTS is trained.
        runtime: "onnxruntime", "openvino" or "torch"; by default the fastest for the model.
        device: "cpu", "cuda" or "cuda:N"; by default a GPU if the runtime has one.
        scale: resize frames by this factor; boxes still come in the source's pixels.
        settings: config keys and values in turn, such as ["TEST.SCORE_THRESHOLD", "0.4"].
        link: False gives the detector's own boxes.
    """
    if scale is not None and not scale > 0:
        raise InputError(f"a scale is a factor above 0, not {scale:g}")
    overrides = [*map(str, settings)]
    overrides += ["INPUT.SCALE", str(scale)] if scale else []
    overrides += [] if link else ["MODEL.LINKING.ENABLED", "False"]

    if path := _onnx_file(model, runtime, device):
        from .onnx_detectors import onnx_detector
        from .onnx_file import OnnxFile

        file = OnnxFile.read(path).with_overrides(overrides)
        return Pipeline(file.settings, onnx_detector(file, runtime, device))

    require_detectron2()
    from ..engine.detector import load_torch_pipeline

    overrides += ["TEST.RUNTIME", runtime] if runtime else []
    return load_torch_pipeline(model, [*overrides, *(["MODEL.DEVICE", device] if device else [])])


def _onnx_file(model: Any, runtime: str | None, device: str | None) -> Path | None:
    """None where a checkpoint is to run. A zoo model may have both."""
    if not isinstance(model, str | os.PathLike) or not (path := find_onnx(os.fspath(model))):
        return None
    if path == Path(model):
        if runtime == "torch":
            raise InputError(f"{model}: torch runs checkpoints, not ONNX files")
        return path
    only_torch_has_it = device not in (None, "cpu") and not runtime and not has_gpu_provider()
    return None if runtime == "torch" or only_torch_has_it else path
