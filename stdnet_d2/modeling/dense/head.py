"""A score, a box and a class for each cell."""

import torch
import torch.nn.functional as F
from detectron2.layers import ShapeSpec
from torch import Tensor, nn

from ...errors import InputError
from ...inference.cell_maps import BOX_MAPS, STRIDE
from ..centre_maps import PRIOR_LOGIT
from .backbone import layer


class DenseHead(nn.Module):
    """Boxes come from the backbone's map of stride 4, and classes from its coarsest."""

    def __init__(self, shapes: dict[str, ShapeSpec], num_classes: int) -> None:
        super().__init__()
        by_stride = {shape.stride: name for name, shape in shapes.items()}
        if STRIDE not in by_stride:
            raise InputError(f"STDnetDense needs a backbone with an output of stride {STRIDE}")
        self.fine, self.coarse = by_stride[STRIDE], by_stride[max(by_stride)]
        self.enlargement = max(by_stride) / STRIDE
        self.locate = nn.Conv2d(shapes[self.fine].channels, BOX_MAPS, 1)
        nn.init.normal_(self.locate.weight, std=0.01)
        self.locate.bias = nn.Parameter(torch.tensor([PRIOR_LOGIT, 0, 0, 0, 0]))
        self.describe = self.classify = None
        if num_classes > 1:
            width = shapes[self.coarse].channels
            self.describe = nn.Sequential(layer(width, width), layer(width, width, dilation=2))
            self.classify = nn.Conv2d(width, num_classes, 1)

    def forward(self, features: dict[str, Tensor]) -> Tensor:
        """(N, 5 + classes, H, W). A model of one class has no map for it."""
        maps = self.locate(features[self.fine])
        if self.describe is None or self.classify is None:
            return maps
        classes = self.classify(self.describe(features[self.coarse]))
        return torch.cat([maps, F.interpolate(classes, scale_factor=self.enlargement)], dim=1)
