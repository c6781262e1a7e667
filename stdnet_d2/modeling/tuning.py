"""The inference form of a model: folded norms, fused channels-last convolutions, and bf16."""

import copy

import torch
import torch.nn.functional as F
from detectron2.layers import Conv2d, FrozenBatchNorm2d
from detectron2.modeling.backbone.resnet import BasicBlock, BasicStem, BottleneckBlock
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn

from ..ops.backend import uses_onednn
from .lstt import LSTT
from .lstt.packed_linear import pack_linear_layers
from .stdnet import STDnet
from .stdnet.backbone import STDnetBackbone

_BATCH_NORMS = (nn.BatchNorm2d, nn.SyncBatchNorm, FrozenBatchNorm2d)


def tune_for_inference(model: nn.Module, precision: str = "auto") -> nn.Module:
    """A faster copy of `model` for inference alone. `precision` is a value of TEST.PRECISION."""
    if precision == "plain":
        return model
    weight = next(model.parameters())
    if precision == "auto":
        precision = "bf16" if has_native_bf16(weight.device) else "fp32"
    bf16 = precision == "bf16" and _takes_bf16(model)
    tuned = copy.deepcopy(model)
    with torch.no_grad():
        tuned = _fuse(tuned, torch.bfloat16 if bf16 else torch.float32)
    if isinstance(tuned, LSTT):
        tuned.bf16_inference = bf16
        if not bf16 and uses_onednn(weight):
            for part in filter(None, (tuned.encoder, tuned.alignment, tuned.decoder)):
                pack_linear_layers(part)
    return tuned.eval()


def _takes_bf16(model: nn.Module) -> bool:
    """Only our own layers are written to keep scores and boxes in fp32 around bf16 ones."""
    own_stdnet = isinstance(model, STDnet) and type(model.backbone) is STDnetBackbone
    return own_stdnet or isinstance(model, LSTT)


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    try:
        return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))
    except RuntimeError:  # LLVM does not know this processor
        return False


class FusedConv(nn.Module):
    """Convolution, batch norm, an optional residual and ReLU: on a CPU, one oneDNN call."""

    def __init__(self, conv: Conv2d, relu: bool, dtype: torch.dtype) -> None:
        super().__init__()
        weight = conv.weight
        bias = weight.new_zeros(len(weight)) if conv.bias is None else conv.bias
        if (norm := conv.norm) is not None:
            scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight = weight * scale[:, None, None, None]
            bias = (bias - norm.running_mean) * scale + norm.bias
        self.relu = relu
        self.padding, self.stride, self.dilation = conv.padding, conv.stride, conv.dilation
        self.groups = conv.groups
        self.weight = weight.detach().to(dtype).contiguous(memory_format=torch.channels_last)
        self.bias = bias.detach().to(dtype)
        self.onednn = uses_onednn(weight) and (
            dtype == torch.float32 or has_native_bf16(weight.device)
        )
        self.packed: Tensor | None = None

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """The result may be written over `residual`."""
        x = x.to(self.weight.dtype).contiguous(memory_format=torch.channels_last)
        if not self.onednn or not len(x):
            x = F.conv2d(
                x, self.weight, self.bias, self.stride, self.padding, self.dilation, self.groups
            )
            x = x if residual is None else x.add_(residual)
            return x.relu_() if self.relu else x

        onednn = torch.ops.mkldnn
        geometry = self.padding, self.stride, self.dilation, self.groups
        if self.packed is None:
            self.packed = onednn._reorder_convolution_weight(self.weight, *geometry, x.shape)
        conv = self.packed, self.bias, *geometry
        if residual is None:
            return onednn._convolution_pointwise(x, *conv, "relu" if self.relu else "none", [], "")
        return onednn._convolution_pointwise_.binary(
            residual, x, *conv, "add", None, "relu", [], ""
        )


class FusedBlock(nn.Module):
    def __init__(
        self, block: BasicBlock | BottleneckBlock, dtype: torch.dtype, first: bool
    ) -> None:
        super().__init__()
        *body, last = (m for name, m in block.named_children() if name.startswith("conv"))
        self.body = nn.Sequential(*(FusedConv(conv, True, dtype) for conv in body))
        self.last = FusedConv(last, True, dtype)
        self.shortcut = block.shortcut and FusedConv(block.shortcut, False, dtype)
        self.first = first

    def forward(self, x: Tensor) -> Tensor:
        if self.shortcut is not None:
            residual = self.shortcut(x)
        else:  # others may still need a stage's input, but not what passes between its blocks
            residual = x.to(
                self.last.weight.dtype, copy=self.first, memory_format=torch.channels_last
            )
        return self.last(self.body(x), residual)


def _fuse(module: nn.Module, dtype: torch.dtype, first: bool = True) -> nn.Module:
    norms = (m.norm for m in module.modules() if isinstance(m, Conv2d))
    foldable = all(norm is None or isinstance(norm, _BATCH_NORMS) for norm in norms)
    if foldable and type(module) in (BasicBlock, BottleneckBlock):
        return FusedBlock(module, dtype, first)
    if foldable and type(module) is BasicStem:
        return nn.Sequential(FusedConv(module.conv1, True, dtype), nn.MaxPool2d(3, 2, 1))
    if foldable and type(module) is Conv2d and module.activation is F.relu_:
        return FusedConv(module, True, dtype)
    for place, (name, child) in enumerate(module.named_children()):
        follows = place > 0 and isinstance(module, nn.Sequential)
        setattr(module, name, _fuse(child, dtype, first=not follows))
    return module
