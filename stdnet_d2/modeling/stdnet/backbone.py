"""The early and the late convolutions: a ResNet that never goes below stride 4."""

from contextlib import ExitStack

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode
from detectron2.layers import Conv2d, ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from detectron2.modeling.backbone.resnet import ResNet
from torch import Tensor, nn

from ...errors import InputError
from ..resnet import Halving, build_stage, build_stem
from .regions import STRIDE


class STDnetBackbone(ResNet):
    """conv1 to conv3, which see the whole frame.

    It also holds conv4 for `LateConvolutions`, so that all layers have Detectron2's names, and
    ImageNet and Faster R-CNN weights load as they are.
    """

    def __init__(self, stem: nn.Module, stages: list[list[nn.Module]], freeze_at: int) -> None:
        super().__init__(stem, stages, out_features=["res4"], freeze_at=freeze_at)
        self._out_features = ["res3"]

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {"res3": self.res3(self.res2(self.stem(images)))}


def early_feature(backbone: Backbone) -> str:
    """The name of the map that regions are cut from: the last one of stride 4."""
    strides = {name: shape.stride for name, shape in backbone.output_shape().items()}
    if not (names := [name for name, stride in strides.items() if stride == STRIDE]):
        raise InputError(
            f"MODEL.BACKBONE.NAME: STDnet needs a feature map of stride {STRIDE}, "
            f"and {type(backbone).__name__} gives the strides {strides}"
        )
    return names[-1]


class LateConvolutions(nn.Module):
    """conv4, on the regions alone: that of STDnet's own backbone, or a new one after any other."""

    def __init__(self, cfg: CfgNode, backbone: Backbone, in_channels: int) -> None:
        super().__init__()
        self.shape = ShapeSpec(channels=cfg.MODEL.RESNETS.STAGE_CHANNELS[2], stride=STRIDE)
        self.strip_padding = cfg.MODEL.STDNET.PADDING == "strip"
        self.conv4 = None
        if not isinstance(backbone, STDnetBackbone):
            self.conv4 = nn.Sequential(*build_stage(cfg, 4, in_channels=in_channels))

    def forward(self, regions: Tensor, backbone: Backbone) -> Tensor:
        """(R, C, S, S) -> (R, C', S, S). No region sees another's features."""
        conv4 = self.conv4 or backbone.res4
        # On the batch axis each region has its own zero border: STDnet++'s padding (Fig. 4b).
        # The strip differs only in batch statistics, so it is needed only in training.
        if self.strip_padding and self.training:
            return _run_as_strip(conv4, regions)
        return conv4(regions)


def _run_as_strip(stage: nn.Module, regions: Tensor) -> Tensor:
    """STDnet's original padding (Fig. 4a): one row of regions with a zero column between them."""
    count, size = len(regions), regions.shape[-1]
    strip = F.pad(regions, (0, 1)).permute(1, 2, 0, 3).flatten(2)[None, ..., :-1]
    inside = torch.arange(strip.shape[-1], device=strip.device) % (size + 1) < size
    with ExitStack() as hooks:
        for conv in stage.modules():
            if isinstance(conv, Conv2d):
                for layer in filter(None, (conv, conv.norm)):
                    hooks.enter_context(layer.register_forward_pre_hook(lambda _, x: x[0] * inside))
        strip = stage(strip)
    return F.pad(strip[0], (0, 1)).unflatten(2, (count, size + 1))[..., :-1].permute(2, 0, 1, 3)


def _dilated(blocks: list[nn.Module]) -> list[nn.Module]:
    """Dilation stands in for the stride that conv3 gives up, so its filters keep their scale."""
    convs = [m for m in nn.Sequential(*blocks).modules() if isinstance(m, Conv2d)]
    for conv in [conv for conv in convs if conv.kernel_size == (3, 3)][1:]:
        conv.dilation = conv.padding = (2, 2)
    return blocks


@BACKBONE_REGISTRY.register()
def build_stdnet_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> STDnetBackbone:
    resnets = cfg.MODEL.RESNETS
    conv2: list[nn.Module]
    if cfg.MODEL.STDNET.LIGHT_STEM:
        stem = Halving(input_shape.channels, resnets.STEM_OUT_CHANNELS, resnets.NORM)
        conv2 = [Halving(resnets.STEM_OUT_CHANNELS, resnets.STAGE_CHANNELS[0], resnets.NORM)]
    else:
        stem, conv2 = build_stem(cfg, input_shape), build_stage(cfg, 2)
    return STDnetBackbone(
        stem,
        [conv2, _dilated(build_stage(cfg, 3)), build_stage(cfg, 4)],
        freeze_at=cfg.MODEL.BACKBONE.FREEZE_AT,
    )
