"""A small U-shaped backbone. It has only layers that every int8 runtime runs quickly."""

import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import Conv2d, ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import Tensor, nn


def layer(before: int, after: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> Conv2d:
    padding = dilation * ((kernel - 1) // 2)
    norm = nn.BatchNorm2d(after)
    return Conv2d(
        before, after, kernel, stride, padding, dilation, bias=False, norm=norm, activation=F.relu_
    )


class DenseBackbone(Backbone):
    """Fine layers find a speck. Coarse ones tell whether it is part of something larger."""

    def __init__(self, planes: int, widths: list[int]) -> None:
        super().__init__()
        at2, at4, at8, at16 = widths
        self.down4 = nn.Sequential(layer(planes, at2, 2, stride=2), layer(at2, at4, stride=2))
        self.down8 = nn.Sequential(layer(at4, at8, stride=2), layer(at8, at8))
        self.down16 = nn.Sequential(
            layer(at8, at16, stride=2),
            *(layer(at16, at16, dilation=dilation) for dilation in (1, 2, 3)),
            layer(at16, at8, 1),
        )
        self.up8 = layer(at8, at8)
        self.narrow = layer(at8, at4, 1)
        self.up4 = layer(at4, at4)
        self._out_features = ["p2", "p3"]
        self._out_feature_channels = {"p2": at4, "p3": at8}
        self._out_feature_strides = {"p2": 4, "p3": 8}

    @property
    def size_divisibility(self) -> int:
        return 16

    def forward(self, planes: Tensor) -> dict[str, Tensor]:
        at4 = self.down4(planes)
        at8 = self.down8(at4)
        at8 = self.up8(at8 + F.interpolate(self.down16(at8), scale_factor=2.0))
        at4 = self.up4(at4 + F.interpolate(self.narrow(at8), scale_factor=2.0))
        return {"p2": at4, "p3": at8}


@BACKBONE_REGISTRY.register()
def build_dense_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> DenseBackbone:
    return DenseBackbone(input_shape.channels, cfg.MODEL.DENSE.CHANNELS)
