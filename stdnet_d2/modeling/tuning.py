"""The inference form of a model: folded norms, fused channels-last convolutions, and bf16."""

import copy
import ctypes
import platform

import torch
import torch.nn.functional as F
from detectron2.layers import Conv2d, FrozenBatchNorm2d
from detectron2.modeling.backbone.resnet import BasicBlock, BasicStem, BottleneckBlock
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn

from ..ops.winograd import winograd_convolution, winograd_weight
from .lstt import LSTT
from .lstt.packed_linear import pack_linear_layers
from .stdnet import STDnet

_BATCH_NORMS = (nn.BatchNorm2d, nn.SyncBatchNorm, FrozenBatchNorm2d)
_WINOGRAD_CHANNELS = 128  # with fewer, the transforms cost as much as they save
_WINOGRAD_CELLS = 256  # with fewer, reading its four times larger weights does


def tune_for_inference(model: nn.Module, precision: str = "auto") -> nn.Module:
    """A faster copy of `model` for inference alone. `precision` is a value of TEST.PRECISION."""
    if precision == "plain":
        return model
    reuse_large_buffers()
    if precision == "auto":
        precision = "bf16" if has_native_bf16(next(model.parameters()).device) else "fp32"
    # Only our models are written to keep scores and boxes in fp32 around bf16 layers.
    bf16 = precision == "bf16" and isinstance(model, STDnet | LSTT)
    tuned = copy.deepcopy(model)
    if isinstance(tuned, LSTT):
        tuned.bf16_inference = bf16
    with torch.no_grad():
        tuned = _fuse(tuned, torch.bfloat16 if bf16 else torch.float32)
        on_cpu = next(model.parameters()).is_cpu and torch.backends.mkldnn.is_available()
        if on_cpu and not bf16 and isinstance(tuned, STDnet | LSTT):
            use_winograd(tuned)
            if isinstance(tuned, LSTT):
                pack_linear_layers(tuned)
    return tuned.eval()


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    try:
        return device.type == "cpu" and bool(get_host_cpu_features().get("avx512bf16"))
    except RuntimeError:  # LLVM does not know this processor
        return False


def reuse_large_buffers() -> None:
    """Have glibc keep freed memory. By default it faults in every feature map page by page."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # M_* of malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 2**31 - 1)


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
        self.onednn = (
            weight.is_cpu
            and torch.backends.mkldnn.is_available()
            and (dtype == torch.float32 or has_native_bf16(weight.device))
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


class WinogradConv(nn.Module):
    """A 3×3 `FusedConv` with ReLU, in a quarter of the products."""

    def __init__(self, conv: FusedConv) -> None:
        super().__init__()
        self.direct, self.weight = conv, winograd_weight(conv.weight)

    def forward(self, x: Tensor) -> Tensor:
        count, channels, height, width = x.shape
        if count * height * width < _WINOGRAD_CELLS:
            return self.direct(x)
        # One tall map, with a row of zeros between two images.
        tall = F.pad(x.permute(0, 2, 3, 1), (0, 0, 0, 0, 0, 1)).reshape(-1, width, channels)[:-1]
        maps = winograd_convolution(tall, self.weight)
        maps = maps.unfold(0, height, height + 1).permute(0, 3, 1, 2)
        return (maps + self.direct.bias).relu_().permute(0, 3, 1, 2)


def use_winograd(tuned: nn.Module) -> None:
    """For fp32 on a CPU."""
    for block in [m for m in tuned.modules() if isinstance(m, FusedBlock)]:
        for place, conv in enumerate(block.body):
            if not isinstance(conv, FusedConv):
                continue
            plain = (*conv.stride, *conv.dilation, *conv.padding, conv.groups) == (1,) * 7
            wide = min(conv.weight.shape[:2]) >= _WINOGRAD_CHANNELS
            if plain and wide and conv.weight.shape[2:] == (3, 3):
                block.body[place] = WinogradConv(conv)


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
