"""ResNet stages of any width and depth, from Detectron2's blocks."""

import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import CNNBlockBase, Conv2d, ShapeSpec, get_norm
from detectron2.modeling import BACKBONE_REGISTRY
from detectron2.modeling.backbone.resnet import BasicBlock, BasicStem, BottleneckBlock, ResNet
from torch import Tensor, nn


def norm_for_new_layers(cfg: CfgNode) -> str:
    """The backbone's norm, unless it is frozen: a new layer has no statistics to freeze."""
    return cfg.MODEL.RESNETS.NORM.replace("FrozenBN", "GN")


def conv_norm_relu(before: int, after: int, norm: str, padding: int = 1, **options: int) -> Conv2d:
    """A 3×3 convolution."""
    layers = {"norm": get_norm(norm, after), "activation": F.relu_}
    return Conv2d(before, after, 3, padding=padding, bias=False, **layers, **options)


class Halving(CNNBlockBase):
    """One 3×3 convolution of stride 2, as a block of a ResNet."""

    def __init__(self, before: int, after: int, norm: str) -> None:
        super().__init__(before, after, stride=2)
        self.conv1 = conv_norm_relu(before, after, norm, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv1(x)


def build_stem(cfg: CfgNode, input_shape: ShapeSpec) -> BasicStem:
    resnets = cfg.MODEL.RESNETS
    return BasicStem(input_shape.channels, resnets.STEM_OUT_CHANNELS, resnets.NORM)


def build_stage(cfg: CfgNode, stage: int, stride: int = 1, in_channels: int = 0) -> list[nn.Module]:
    """The residual blocks of conv2, 3, 4 or 5. By default they follow the stage before."""
    resnets = cfg.MODEL.RESNETS
    before, width = [resnets.STEM_OUT_CHANNELS, *resnets.STAGE_CHANNELS][stage - 2 : stage]
    count = resnets.STAGE_BLOCKS[stage - 2]
    shape = {
        "in_channels": in_channels or before,
        "out_channels": width,
        "norm": resnets.NORM,
        "stride_per_block": [stride] + [1] * (count - 1),
    }
    if resnets.BOTTLENECK:
        blocks = ResNet.make_stage(BottleneckBlock, count, bottleneck_channels=width // 4, **shape)
    else:
        blocks = ResNet.make_stage(BasicBlock, count, **shape)
    if stride > 1 and blocks[0].shortcut is None:  # Detectron2 has one only where the width changes
        norm = get_norm(resnets.NORM, width)
        blocks[0].shortcut = Conv2d(width, width, 1, stride, bias=False, norm=norm)
    return blocks


@BACKBONE_REGISTRY.register()
def build_staged_resnet_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> ResNet:
    """A ResNet with the usual strides, shaped by MODEL.RESNETS.STAGE_*."""
    stages = range(2, 2 + len(cfg.MODEL.RESNETS.STAGE_BLOCKS))
    return ResNet(
        build_stem(cfg, input_shape),
        [build_stage(cfg, stage, stride=1 if stage == 2 else 2) for stage in stages],
        out_features=cfg.MODEL.RESNETS.OUT_FEATURES,
        freeze_at=cfg.MODEL.BACKBONE.FREEZE_AT,
    )
