"""A model's graph, its int8 form and its settings, as one file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from detectron2.config import CfgNode
from torch import nn

from ...data.planes import ZERO
from ...data.scenes import Chance
from ...errors import InputError
from ...files import atomic_path
from ...inference import Settings
from ...inference.onnx_file import as_metadata
from ...modeling import STDnetDense, STDnetLite
from ...modeling.dense.meta_arch import PLANE_UNIT
from ..data.dense.generated import generated_sample
from .graphs import dense_graph, lite_graph
from .int8 import Bytes, quantized

_SCENES, _SCENE_SIDE = 64, 160


def can_export(model: nn.Module) -> bool:
    lite = isinstance(model, STDnetLite) and model.cell_head is not None
    return lite or isinstance(model, STDnetDense)


def to_onnx(model: nn.Module, cfg: CfgNode, calibration: Sequence[np.ndarray] = ()) -> bytes:
    """With (H, W, C) uint8 planes to calibrate on, a dense model's file also holds an int8 form."""
    if not can_export(model):
        name = cfg.MODEL.META_ARCHITECTURE
        raise InputError(f"this {name} cannot be exported: only STDnetDense and STDnetLite can")
    graph = dense_graph(model) if isinstance(model, STDnetDense) else lite_graph(model)
    int8 = None
    if len(calibration):
        int8 = quantized(graph, Bytes("planes", 1 / PLANE_UNIT, ZERO), calibration)
    onnx.helper.set_model_props(graph, as_metadata(Settings.of_config(cfg), int8))
    return graph.SerializeToString()


def write_onnx(
    model: nn.Module, cfg: CfgNode, path: Path, samples: Sequence[np.ndarray] | None = None
) -> None:
    """A dense model is calibrated on generated scenes, and on any `samples` of its own planes."""
    calibration = []
    if isinstance(model, STDnetDense):
        chance = Chance(0)
        scenes = (generated_sample(chance, _SCENE_SIDE, model.distances) for _ in range(_SCENES))
        calibration = [scene.planes for scene in scenes]
        calibration += [] if samples is None else [np.asarray(planes) for planes in samples]
    graph = to_onnx(model, cfg, calibration)
    with atomic_path(path) as scratch:
        scratch.write_bytes(graph)
