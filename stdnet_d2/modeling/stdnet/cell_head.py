"""Boxes straight from the cells of each region's core, in place of the RPN and the headers."""

from typing import Any

from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ..resnet import conv_norm_relu
from ..targets import Targets
from .cells import CellPredictor, Cells
from .regions import STRIDE, Regions


class CellHead(nn.Module):
    @configurable
    def __init__(
        self, *, in_channels: int, channels: int, num_classes: int, norm: str, boxes_per_region: int
    ) -> None:
        super().__init__()
        self.boxes_per_region = boxes_per_region
        self.hidden = conv_norm_relu(in_channels, channels, norm, padding=0)
        self.predictor = CellPredictor(channels, num_classes, STRIDE)

    @classmethod
    def from_config(cls, cfg: CfgNode, in_channels: int) -> dict[str, Any]:
        return {
            "in_channels": in_channels,
            "channels": cfg.MODEL.STDNET.RPN_CHANNELS,
            "num_classes": cfg.MODEL.ROI_HEADS.NUM_CLASSES,
            "norm": cfg.MODEL.RESNETS.NORM.replace(
                "FrozenBN", "GN"
            ),  # a new layer has no statistics
            "boxes_per_region": cfg.MODEL.STDNET.PROPOSALS_PER_REGION,
        }

    def forward(self, features: Tensor, regions: Regions) -> tuple[Tensor, Tensor, Tensor]:
        """(K, 4) boxes, their (K, classes) probabilities and their (K,) regions."""
        count = min(self.boxes_per_region, (2 * regions.reach + 1) ** 2)
        region = regions.numbers()[:, None].expand(-1, count).flatten()
        return *self._cells(features, regions).best(count), region

    def losses(self, features: Tensor, regions: Regions, targets: Targets) -> dict[str, Tensor]:
        return self.predictor.losses(self._cells(features, regions), targets[regions.image], "cell")

    def _cells(self, features: Tensor, regions: Regions) -> Cells:
        return self.predictor(self.hidden(regions.core_and_rim(features)), regions.core_cells())
