"""A cheap dense branch at stride 16. It finds objects that outgrow a region, and tells each region
what lies around it."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ...linking.detections import NO_REGION
from ...ops import gather_regions
from ..resnet import conv_norm_relu, norm_for_new_layers
from ..stdnet.box_voting import Candidates
from ..stdnet.regions import STRIDE, Regions, cell_grid
from ..targets import Targets
from .cells import CellPredictor, Cells

FAR_STEP = 4  # the branch also sees a far view: every fourth pixel of each frame
_REDUCTION = 4  # from the early convolutions' cells to ours


class CoarseBranch(nn.Module):
    @configurable
    def __init__(self, *, in_channels: int, channels: int, num_classes: int, norm: str) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_norm_relu(in_channels, channels // 2, norm, stride=2),
            conv_norm_relu(channels // 2, channels, norm, stride=2),
            conv_norm_relu(channels, channels, norm),
            conv_norm_relu(channels, channels, norm, padding=2, dilation=2),
        )
        self.predictor = CellPredictor(channels, num_classes, STRIDE * _REDUCTION)
        self.context = nn.Linear(channels, in_channels, bias=False)
        nn.init.zeros_(self.context.weight)

    @classmethod
    def from_config(cls, cfg: CfgNode, in_channels: int) -> dict[str, Any]:
        return {
            "in_channels": in_channels,
            "channels": cfg.MODEL.STDNET.COARSE_CHANNELS,
            "num_classes": cfg.MODEL.ROI_HEADS.NUM_CLASSES,
            "norm": norm_for_new_layers(cfg),
        }

    def forward(self, early: Tensor) -> Tensor:
        return self.layers(early)

    def surroundings(self, features: Tensor, regions: Regions) -> Tensor:
        """(R, C, 1, 1), to add to the regions' early features."""
        cell = regions.centre.div(_REDUCTION, rounding_mode="trunc")
        under = gather_regions(features, regions.image, cell, 1).flatten(1)
        return self.context(under.float())[..., None, None]

    def candidates(self, features: Tensor, step: int = 1) -> Candidates:
        """Every cell's box, of one image that holds every `step`th pixel of the frame."""
        cells = self._cells(features)
        region = torch.full_like(cells.logits[0], NO_REGION, dtype=torch.long)
        return Candidates(cells.boxes[0] * step, cells.probabilities[0], region)

    def _cells(self, features: Tensor) -> Cells:
        images, _, height, width = features.shape
        y, x = (torch.arange(side, device=features.device) for side in (height, width))
        return self.predictor(features, cell_grid(x, y).expand(images, -1, -1))

    def losses(self, features: Tensor, targets: Targets) -> dict[str, Tensor]:
        image = torch.arange(len(features), device=features.device)
        return self.predictor.losses(self._cells(features), image, targets, "coarse")
