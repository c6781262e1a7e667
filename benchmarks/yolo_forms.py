"""YOLO26n-P2 as its users run it on a processor: `predict` in PyTorch, or on OpenVINO.

It is untrained. It has no NMS, so its time does not depend on its weights.
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from footage import footage
from yolo_peer import yolo

SCRATCH = Path("output/benchmarks")
sys.modules["openvino_telemetry"] = None  # OpenVINO and NNCF would phone home through it


def in_pytorch(size: tuple[int, int]) -> Callable[[np.ndarray], object]:
    model = yolo(_path(size, ".pt"))
    return lambda frame: model.predict(frame, imgsz=max(size), verbose=False)


def on_openvino(size: tuple[int, int], precision: str) -> Callable[[np.ndarray], object]:
    """`precision` is f32, bf16 or int8. The last leaves the rest to OpenVINO's fastest choice."""
    import openvino

    hint = {} if precision == "int8" else {"INFERENCE_PRECISION_HINT": precision}
    compile_model = openvino.Core.compile_model
    openvino.Core.compile_model = lambda core, graph, device_name, config: compile_model(
        core, graph, device_name, {**config, **hint}
    )
    model = yolo(_path(size, "_int8" * (precision == "int8") + "_openvino_model"))
    return lambda frame: model.predict(frame, imgsz=size[::-1], verbose=False)


def export(size: tuple[int, int]) -> None:
    """Write every form for frames of `size`, unless an earlier run has."""
    floats, whole = _path(size, "_openvino_model"), _path(size, "_int8_openvino_model")
    if whole.is_dir():
        return
    import nncf
    import openvino
    import torch

    width, height = (side + -side % 32 for side in size)
    images = np.array(footage("sparse", (width, height), 2)).transpose(0, 3, 1, 2) / np.float32(255)
    model = yolo()
    with torch.no_grad():  # real statistics in its norms, so that no layer's values fade to nothing
        for _ in range(30):
            model.model.train()(torch.from_numpy(images[..., ::4, ::4][..., :64, :64].copy()))
    model.model.eval()
    model.save(_path(size, ".pt"))
    yolo(_path(size, ".pt")).export(format="openvino", imgsz=size[::-1])

    (graph,) = floats.glob("*.xml")
    samples = nncf.Dataset(list(images[:, None]))
    quantized = nncf.quantize(openvino.Core().read_model(graph), samples, subset_size=len(images))
    openvino.save_model(quantized, whole / graph.name)
    shutil.copy(floats / "metadata.yaml", whole)


def _path(size: tuple[int, int], ending: str) -> Path:
    return SCRATCH / "yolo_{}x{}{}".format(*size, ending)
