"""Tracing STDnet into ONNX, from the same code that PyTorch runs."""

import copy
import io
import json
import warnings
from typing import Any

import onnx
import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from ..errors import InputError
from ..modeling import STDnet

INPUT, OUTPUTS = "image", ("boxes", "scores", "classes", "regions")


class _WholeFrame(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        batch = self.model.normalizer.one(image)
        size = image.shape[0], image.shape[1]
        return tuple(self.model.box_voting(self.model.search(batch).candidates, size))


def can_export(model: nn.Module) -> bool:
    return isinstance(model, STDnet) and model.cell_head is not None


def to_onnx(model: nn.Module, cfg: CfgNode) -> bytes:
    """A graph from an (H, W, C) uint8 image of any size to its detections, best first."""
    if not can_export(model):
        raise InputError("only STDnet with MODEL.STDNET.HEAD cells, as in the lite model, exports")
    example = torch.zeros(96, 128, 3 + len(cfg.INPUT.MOTION_LAGS), dtype=torch.uint8)
    axes = {INPUT: {0: "height", 1: "width"}} | {name: {0: "detections"} for name in OUTPUTS}
    traced = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of constants that are constant, and of the newer exporter
        torch.onnx.export(
            _WholeFrame(copy.deepcopy(model)).cpu().eval(),
            (example,),
            traced,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    graph = onnx.load_from_string(traced.getvalue())
    onnx.helper.set_model_props(
        graph,
        {
            "classes": json.dumps(list(cfg.DATASETS.CLASSES)),
            "color_format": cfg.INPUT.FORMAT,
            "motion_lags": json.dumps(list(cfg.INPUT.MOTION_LAGS)),
        },
    )
    return graph.SerializeToString()
