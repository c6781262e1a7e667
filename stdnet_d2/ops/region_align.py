import torch
from torch import Tensor

_SAMPLES_PER_BIN = 2


def align_in_regions(features: Tensor, region: Tensor, boxes: Tensor, size: int) -> Tensor:
    """RoIAlign inside regions; equal to torchvision's with `aligned=True, sampling_ratio=2`.

    A region has so few cells that pooling is a small matrix product per box, which keeps the
    dtype and the channels-last layout and uses every core.

    Args:
        features: (R, C, S, S).
        region: (K,) the region of each box.
        boxes: (K, 4) x1, y1, x2, y2 in cells from the region's corner.

    Returns:
        (K, C, size, size), channels-last.
    """
    channels, side = features.shape[1:3]
    samples = size * _SAMPLES_PER_BIN
    steps = (torch.arange(samples, device=boxes.device) + 0.5) / samples
    points = torch.lerp(boxes[:, :2, None], boxes[:, 2:, None], steps)[..., None] - 0.5
    cells = torch.arange(side, device=boxes.device)
    bilinear = (1 - (points.clamp(0, side - 1) - cells).abs()).clamp_(min=0)
    bilinear *= (points >= -1) & (points <= side)
    along_x, along_y = bilinear.view(-1, 2, size, _SAMPLES_PER_BIN, side).mean(3).unbind(1)
    weights = along_y[:, :, None, :, None] * along_x[:, None, :, None, :]
    source = features.permute(0, 2, 3, 1).flatten(1, 2).index_select(0, region)
    pooled = torch.bmm(weights.reshape(-1, size * size, side * side).to(source.dtype), source)
    return pooled.view(-1, size, size, channels).permute(0, 3, 1, 2)
