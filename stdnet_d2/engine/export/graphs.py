"""Tracing the lite models into ONNX, from the same code that PyTorch runs."""

import copy
import io
import warnings
from collections.abc import Mapping
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ...data.planes import LOOK_PLANES
from ...inference.cell_maps import BOX_MAPS
from ...modeling import STDnetDense, STDnetLite


class _Maps(nn.Module):
    def __init__(self, model: STDnetDense) -> None:
        super().__init__()
        self.model = model

    def forward(self, planes: Tensor) -> Tensor:
        return self.model.maps(planes).permute(0, 2, 3, 1)


class _Detections(nn.Module):
    def __init__(self, model: STDnetLite) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        normalizer = self.model.normalizer
        batch = image[None].float() * normalizer.scale[:, None, None]
        found = self.model.search(batch + normalizer.shift[:, None, None]).candidates
        return tuple(self.model.box_voting(found, (image.shape[1], image.shape[2])))


def dense_graph(model: STDnetDense) -> onnx.ModelProto:
    """From (N, H, W, C) uint8 planes to (N, H / 4, W / 4, 5 + classes) maps."""
    example = torch.zeros(1, 96, 128, LOOK_PLANES + len(model.distances), dtype=torch.uint8)
    axes = {
        "planes": {0: "frames", 1: "height", 2: "width"},
        "maps": {0: "frames", 1: "rows", 2: "columns"},
    }
    graph = _traced(_Maps(model), example, axes)
    maps = BOX_MAPS + (model.head.classify.out_channels if model.head.classify else 0)
    graph.graph.output[0].type.tensor_type.shape.dim[3].dim_value = maps  # tracing may lose it
    return graph


def lite_graph(model: Any) -> onnx.ModelProto:
    """From a (C, H, W) uint8 image to its detections, best first."""
    example = torch.zeros(len(model.normalizer.scale), 96, 128, dtype=torch.uint8)
    outputs = {name: {0: "detections"} for name in ("boxes", "scores", "classes", "regions")}
    return _traced(_Detections(model), example, {"image": {1: "height", 2: "width"}, **outputs})


def _traced(
    module: nn.Module, example: Tensor, axes: Mapping[str, Mapping[int, str]]
) -> onnx.ModelProto:
    """`axes` names the input, then the outputs, each with its axes that may have any length."""
    traced, (first, *outputs) = io.BytesIO(), axes
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of constants that are constant, and of the newer exporter
        torch.onnx.export(
            copy.deepcopy(module).cpu().eval(),
            (example,),
            traced,  # type: ignore[arg-type]
            input_names=[first],
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(traced.getvalue())
