"""Running an exported graph on a CPU, behind the interface of a Detectron2 model."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from torch import nn

from ...errors import InputError
from ...modeling.stdnet.box_voting import Detections, as_instances
from ...modeling.tuning import tune_for_inference
from .graph import INPUT, can_export, to_onnx

Run = Callable[[np.ndarray], Sequence[np.ndarray]]
_FRAMES_AT_ONCE = 2


def fastest_form(model: nn.Module, cfg: CfgNode) -> nn.Module:
    """`model` for inference alone, as TEST.RUNTIME and TEST.PRECISION say."""
    runtime, linking = cfg.TEST.RUNTIME, cfg.MODEL.LINKING
    needs_regions = linking.ENABLED and linking.AFFINITY == "correlation"
    if runtime == "auto":
        fits = can_export(model) and next(model.parameters()).is_cpu and not needs_regions
        runtime = "onnxruntime" if fits and cfg.TEST.PRECISION == "auto" else "torch"
    if runtime == "torch":
        return tune_for_inference(model, cfg.TEST.PRECISION)
    if needs_regions:
        raise InputError(f"{runtime} gives no regions to correlate: set MODEL.LINKING.AFFINITY iou")
    if find_spec(runtime) is None:
        raise InputError(f"{runtime} is not installed: pip install {runtime}")
    return ExportedModel(to_onnx(model, cfg), runtime)


class ExportedModel(nn.Module):
    def __init__(self, graph: bytes, runtime: str) -> None:
        super().__init__()
        self.run = {"onnxruntime": _onnxruntime, "openvino": _openvino}[runtime](graph)

    def forward(self, batched_inputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [{"instances": self._detect(frame)} for frame in batched_inputs]

    def overlapping(self, frames: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """The same for a video, two frames at once: the serial parts of one leave cores idle."""
        with ThreadPoolExecutor(_FRAMES_AT_ONCE) as pool:
            running: deque[Future] = deque()
            for frame in frames:
                # A copy, if it is still the caller's array, which may be filled anew meanwhile.
                frame["image"] = frame["image"].contiguous()
                running.append(pool.submit(self, [frame]))
                if len(running) > _FRAMES_AT_ONCE:
                    yield from running.popleft().result()
            for future in running:
                yield from future.result()

    def _detect(self, frame: dict[str, Any]) -> Any:
        found = self.run(frame["image"].contiguous().numpy())
        return as_instances(Detections(*map(torch.from_numpy, found)), frame)


def _onnxruntime(graph: bytes) -> Run:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # or it dequantizes twice
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # others need cores
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    return lambda image: session.run(None, {INPUT: image})


def _openvino(graph: bytes) -> Run:
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # it phones home
    import openvino

    core = openvino.Core()
    # Its bf16 would round the boxes' coordinates too.
    settings = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "INFERENCE_PRECISION_HINT": "f32"}

    @lru_cache(1)
    def compiled(shape: tuple[int, ...]) -> Any:
        model = core.read_model(graph)
        model.reshape(shape)
        return core.compile_model(model, "CPU", settings)

    return lambda image: compiled(image.shape).create_infer_request().infer(image).to_tuple()
