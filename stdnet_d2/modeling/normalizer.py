"""From uint8 images to one normalised, channels-last batch."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Normalizer(nn.Module):
    scale: Tensor
    shift: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float], multiple: int = 1) -> None:
        super().__init__()
        self.multiple = multiple
        self.register_buffer("scale", 1 / torch.tensor(std), persistent=False)
        self.register_buffer("shift", -torch.tensor(mean) * self.scale, persistent=False)

    def forward(self, images: Sequence[Tensor]) -> Tensor:
        """(C, h, w) each -> (N, C, H, W), zero-padded at the right and bottom to a `multiple`.

        Images that lack the motion channels are taken as still.
        """
        largest = (max(image.shape[axis] for image in images) for axis in (1, 2))
        height, width = (side + -side % self.multiple for side in largest)
        slots = [self._one(image.permute(1, 2, 0), height, width) for image in images]
        return slots[0] if len(slots) == 1 else torch.cat(slots)

    def _one(self, image: Tensor, height: int, width: int) -> Tensor:
        """(h, w, C) -> (1, C, H, W)."""
        own_height, own_width, channels = image.shape
        # Whole pixel rows at once: broadcasting over just a few values is slow.
        scale, shift = (x[:channels].repeat(own_width) for x in (self.scale, self.shift))
        rows = image.to(scale.device, non_blocking=True).flatten(1).to(torch.float32, copy=True)
        pixels = rows.mul_(scale).add_(shift).view(1, own_height, own_width, channels)
        padding = 0, len(self.scale) - channels, 0, width - own_width, 0, height - own_height
        return (F.pad(pixels, padding) if any(padding) else pixels).permute(0, 3, 1, 2)
