"""Boxes straight from the cells of each region's core, in place of the RPN and the headers."""

from typing import Any

from detectron2.config import CfgNode, configurable
from torch import Tensor, nn

from ..resnet import conv_norm_relu, norm_for_new_layers
from ..stdnet.box_voting import Candidates
from ..stdnet.regions import STRIDE, Regions
from ..targets import Targets
from .cells import CellPredictor, Cells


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
            "norm": norm_for_new_layers(cfg),
            "boxes_per_region": cfg.MODEL.STDNET.PROPOSALS_PER_REGION,
        }

    def forward(self, features: Tensor, regions: Regions) -> Candidates:
        """The best few boxes of each region."""
        cells, count = self._cells(features, regions), self.boxes_per_region
        best = cells.logits.topk(min(count, (2 * regions.reach + 1) ** 2)).indices
        region = regions.numbers()[:, None].expand_as(best)
        found = cells.boxes[region, best], cells.probabilities[region, best], region
        return Candidates(*(column.flatten(0, 1) for column in found))

    def losses(self, features: Tensor, regions: Regions, targets: Targets) -> dict[str, Tensor]:
        return self.predictor.losses(self._cells(features, regions), regions.image, targets, "cell")

    def _cells(self, features: Tensor, regions: Regions) -> Cells:
        return self.predictor(self.hidden(regions.core_and_rim(features)), regions.core_cells())
