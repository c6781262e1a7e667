import torch
from torch import Tensor


def gather_regions(features: Tensor, image: Tensor, corner: Tensor, size: int) -> Tensor:
    """The RoI Collection Layer: cut square windows out of feature maps.

    Args:
        features: (N, C, H, W).
        image: (R,) the map that each window comes from.
        corner: (R, 2) the (x, y) cell of each window's top left corner. Cells off the map are zero.

    Returns:
        (R, C, size, size), channels-last.
    """
    _, channels, height, width = features.shape
    x, y = (corner[:, :, None] + torch.arange(size, device=corner.device)).unbind(1)
    x, y = x[:, None, :], y[:, :, None]
    on_map = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    cells = ((image[:, None, None] * height + y) * width + x) * on_map
    rows = features.permute(0, 2, 3, 1).reshape(-1, channels).index_select(0, cells.flatten())
    return (rows.view(-1, size, size, channels) * on_map[..., None]).permute(0, 3, 1, 2)
