"""Running an ONNX graph, in ONNX Runtime or OpenVINO."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError

Run = Callable[[np.ndarray], Sequence[np.ndarray]]  # threads may call it at once
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_ERRORS_ONLY = 3
_OPENVINO = Lock()  # its bindings deadlock if two threads make their first call at once


class Description(NamedTuple):
    metadata: dict[str, str]
    shapes: dict[str, list[int | str]]  # of inputs and outputs; a free length has a name


def describe(graph: bytes) -> Description:
    options = _options(threads=1)
    options.graph_optimization_level = _onnxruntime().GraphOptimizationLevel.ORT_DISABLE_ALL
    session = _session(graph, options, [_CPU])
    ends = *session.get_inputs(), *session.get_outputs()
    return Description(session.get_modelmeta().custom_metadata_map, {e.name: e.shape for e in ends})


def choose_gpu(graph: bytes, runtime: str | None, device: str | None) -> int | None:
    """The number of the GPU to run on, or None for the processor."""
    if runtime not in (None, "auto", "onnxruntime", "openvino"):
        raise InputError(f"runtime {runtime}: choose onnxruntime, openvino or torch")
    if runtime == "openvino" and find_spec(runtime) is None:
        raise InputError("openvino is not installed: pip install openvino")
    if not (named := re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device or "cuda"))):
        raise InputError(f"device {device}: an ONNX model runs on cpu, cuda or cuda:N")
    if device == "cpu":
        return None
    if runtime != "openvino" and has_gpu_provider():
        gpu = int(named[1] or own_gpu())
        # Without a card or its libraries, a session falls back to the processor.
        if _CUDA in _session(graph, _options(1), _providers(gpu)).get_providers():
            return gpu
    if device is None:
        return None
    raise InputError(
        f"device {device}: {runtime or 'onnxruntime'} has no GPU here. Install "
        "onnxruntime-gpu in place of onnxruntime, or use a checkpoint with the runtime torch"
    )


def has_gpu_provider() -> bool:
    return _CUDA in _onnxruntime().get_available_providers()


def own_gpu(count: int | None = None) -> int:
    """Processes that torchrun or Slurm started on one machine take its GPUs in turn."""
    rank = os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or "0"
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        count = count or len(visible.split(","))
    return int(rank) % count if count else int(rank)


def load_graph(graph: bytes, runtime: str | None, gpu: int | None, threads: int) -> Run:
    if runtime == "openvino":
        return _openvino(graph, threads)
    session = _session(graph, _options(threads), _providers(gpu))
    name = session.get_inputs()[0].name
    return lambda pixels: session.run(None, {name: pixels})


@cache
def _onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it phones home as it is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # those of Windows
    return onnxruntime


def _providers(gpu: int | None) -> list[Any]:
    return [_CPU] if gpu is None else [(_CUDA, {"device_id": gpu}), _CPU]


def _options(threads: int) -> Any:
    options = _onnxruntime().SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, _ERRORS_ONLY
    options.enable_mem_pattern = False  # it would hold a second block for each frame size
    options.add_session_config_entry("session.disable_quant_qdq", "1")  # or it dequantizes twice
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # others need cores
    return options


def _session(graph: bytes, options: Any, providers: list[Any]) -> Any:
    try:
        return _onnxruntime().InferenceSession(graph, options, providers)
    except Exception as error:  # its errors share no narrower base
        raise InputError(f"damaged, or not an ONNX model: {error}") from error


def _openvino(graph: bytes, threads: int) -> Run:
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # it phones home
    import openvino

    core = openvino.Core()
    # Its bf16 would round the boxes' coordinates too.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}

    @lru_cache(8)
    def compiled(shape: tuple[int, ...]) -> Any:
        model = core.read_model(graph)
        model.reshape(shape)
        return core.compile_model(model, "CPU", settings)

    def run(pixels: np.ndarray) -> Sequence[np.ndarray]:
        with _OPENVINO:
            return compiled(pixels.shape).create_infer_request().infer(pixels).to_tuple()

    return run
