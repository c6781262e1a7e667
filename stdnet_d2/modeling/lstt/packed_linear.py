"""Linear layers for fp32 inference on a CPU: one oneDNN call, with the bias and ReLU inside it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .layers import DroppingReLU

_MIN_ROWS = 1024  # below this, oneDNN's cost a call outweighs its gain


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, relu: bool) -> None:
        super().__init__()
        self.weight, self.bias, self.relu = linear.weight, linear.bias, relu
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        rows = x.shape[:-1].numel()
        if rows < _MIN_ROWS:
            x = F.linear(x, self.weight, self.bias)
            return x.relu_() if self.relu else x
        onednn = torch.ops.mkldnn
        if self.packed is None:
            self.packed = onednn._reorder_linear_weight(self.weight.detach(), rows)
        activation = "relu" if self.relu else "none"
        return onednn._linear_pointwise(x, self.packed, self.bias, activation, [], "")


def pack_linear_layers(module: nn.Module) -> None:
    """Replace every linear layer below `module`."""
    children = list(module.named_children())
    for place, (name, child) in enumerate(children):
        if type(child) is not nn.Linear:
            pack_linear_layers(child)
            continue
        following = children[place + 1 : place + 2] if isinstance(module, nn.Sequential) else []
        relus = [name for name, layer in following if isinstance(layer, nn.ReLU | DroppingReLU)]
        setattr(module, name, PackedLinear(child, relu=bool(relus)))
        for relu in relus:
            setattr(module, relu, nn.Identity())
