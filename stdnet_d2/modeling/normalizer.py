"""From uint8 images to one normalised, channels-last batch."""

from collections.abc import Sequence

import torch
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
        """(C, h, w) each -> (N, C, H, W), zero-padded at the right and bottom to a `multiple`."""
        channels = len(self.scale)
        largest = (max(image.shape[axis] for image in images) for axis in (1, 2))
        height, width = (side + -side % self.multiple for side in largest)
        # Whole pixel rows at once: broadcasting over just 3 values is slow.
        batch = self.scale.new_zeros(len(images), height, width * channels)
        scale, shift = self.scale.repeat(width), self.shift.repeat(width)
        for slot, image in zip(batch, images, strict=True):
            rows = image.to(batch.device).permute(1, 2, 0).flatten(1)
            used = rows.shape[1]
            slot[: len(rows), :used].copy_(rows).mul_(scale[:used]).add_(shift[:used])
        return batch.view(-1, height, width, channels).permute(0, 3, 1, 2)
