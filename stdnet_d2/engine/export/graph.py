"""Tracing STDnet into ONNX, from the same code that PyTorch runs."""

import copy
import io
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from ...errors import InputError
from ...files import atomic_path
from ...inference import Settings
from ...inference.onnx_file import as_metadata
from ...modeling import STDnetLite

INPUT, OUTPUTS = "image", ("boxes", "scores", "classes", "regions")


class _Dequantize(torch.autograd.Function):
    """(pixels - zero) × scale for each channel. As one ONNX node it takes one pass, not three."""

    @staticmethod
    def forward(ctx: Any, pixels: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        return (pixels.float() - zero[:, None, None]) * scale[:, None, None]

    @staticmethod
    def symbolic(graph: Any, pixels: Any, scale: Any, zero: Any) -> Any:
        return graph.op("DequantizeLinear", pixels, scale, zero, axis_i=1)


class _WholeFrame(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.scale = model, model.normalizer.scale
        self.zero = (-model.normalizer.shift / self.scale).round().clamp(0, 255).byte()
        rest = model.normalizer.shift + self.zero * self.scale
        self.rest = rest[:, None, None] if rest.abs().max() > 1e-5 else None

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        batch = _Dequantize.apply(image[None], self.scale, self.zero)
        found = self.model.search(batch if self.rest is None else batch + self.rest).candidates
        return tuple(self.model.box_voting(found, (image.shape[1], image.shape[2])))


def can_export(model: nn.Module) -> bool:
    return isinstance(model, STDnetLite) and model.cell_head is not None


def to_onnx(model: nn.Module, cfg: CfgNode) -> bytes:
    """A graph from a (C, H, W) uint8 image of any size to its detections, best first."""
    if not can_export(model):
        raise InputError("only STDnet with MODEL.STDNET.HEAD cells, as in the lite model, exports")
    example = torch.zeros(3 + len(cfg.INPUT.MOTION_LAGS), 96, 128, dtype=torch.uint8)
    axes = {INPUT: {1: "height", 2: "width"}} | {name: {0: "detections"} for name in OUTPUTS}
    traced = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of constants that are constant, and of the newer exporter
        torch.onnx.export(
            _WholeFrame(copy.deepcopy(model).cpu()).eval(),
            (example,),
            traced,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(graph, as_metadata(Settings.of_config(cfg)))
    return graph.SerializeToString()


def write_onnx(model: nn.Module, cfg: CfgNode, path: Path, samples: Any = None) -> None:
    graph = to_onnx(model, cfg)
    with atomic_path(path) as scratch:
        scratch.write_bytes(graph)
