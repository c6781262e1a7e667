"""Local contrast as input: a faint object looks much like a bright one, on any background."""

import torch
import torch.nn.functional as F
from torch import Tensor

_SURROUNDINGS = 8  # pixels
_GAIN = 8  # about 7 grey levels reach half of the channel's range


def with_local_contrast(batch: Tensor) -> Tensor:
    """(N, C, H, W) -> (N, C + 1, H, W): green minus its surroundings' mean, squeezed into ±2."""
    green = batch[:, 1:2].contiguous()
    whole_blocks = F.pad(green, (0, _SURROUNDINGS - 1) * 2, mode="replicate")
    means = F.avg_pool2d(whole_blocks, _SURROUNDINGS)
    around = F.interpolate(means, scale_factor=_SURROUNDINGS, mode="bilinear")
    detail = green - around[..., : batch.shape[2], : batch.shape[3]]
    both = torch.cat([batch, 2 * detail / (detail.abs() + 1 / _GAIN)], dim=1)
    return both.contiguous(memory_format=torch.channels_last)
