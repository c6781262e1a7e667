"""The Region Context Network: where in the frame is a small object centred?"""

from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import Conv2d
from detectron2.utils.events import get_event_storage
from torch import Tensor, nn

from ..centre_maps import (
    PRIOR_LOGIT,
    centre_cells,
    centre_loss,
    mark_centres,
    max_of_neighbours,
    only_peaks,
)
from ..targets import Targets
from .regions import STRIDE, Regions


class RegionContextNetwork(nn.Module):
    @configurable
    def __init__(
        self,
        *,
        in_channels: int,
        channels: int,
        region_size: int,
        max_regions: int,
        train_regions: int,
        score_thresh: float,
    ) -> None:
        super().__init__()
        self.side = region_size
        self.size = region_size // STRIDE
        self.max_regions = max_regions
        self.train_regions = train_regions
        self.score_thresh = score_thresh
        self.reduce = Conv2d(in_channels, channels, 1, activation=F.relu_)
        self.context = Conv2d(channels, channels, 3, padding=1, activation=F.relu_)
        self.score = nn.Linear(channels, 1)
        nn.init.constant_(self.score.bias, PRIOR_LOGIT)

    @classmethod
    def from_config(cls, cfg: CfgNode, in_channels: int) -> dict[str, Any]:
        stdnet = cfg.MODEL.STDNET
        return {
            "in_channels": in_channels,
            "channels": stdnet.RCN_CHANNELS,
            "region_size": stdnet.REGION_SIZE,
            "max_regions": stdnet.MAX_REGIONS,
            "train_regions": stdnet.TRAIN_REGIONS,
            "score_thresh": stdnet.REGION_SCORE_THRESH,
        }

    def forward(self, features: Tensor) -> Tensor:
        """(N, C, H, W) -> (N, H, W) logits."""
        hidden = self.context(self.reduce(features))
        return self.score(hidden.permute(0, 2, 3, 1).float())[..., 0].float()

    def select(self, logits: Tensor, count: int | None = None) -> tuple[Regions, Tensor]:
        """Each image's highest peaks, by default `max_regions`, best first, and their scores."""
        images, height, width = logits.shape
        peaks = only_peaks(logits).flatten(1)
        top, cell = peaks.topk(min(count, height * width) if count else self._region_count(peaks))
        cell = cell + torch.arange(images, device=cell.device)[:, None] * (height * width)
        return self._regions_at(cell.flatten(), height, width), top.flatten().sigmoid()

    def select_for_training(self, logits: Tensor, targets: Targets) -> Regions:
        """A region on every object, however many (4.3), and the highest peaks as hard negatives."""
        peaks = only_peaks(logits).flatten()
        cell = peaks.topk(min(self.train_regions * len(logits), len(peaks))).indices
        found = self._regions_at(cell, *logits.shape[1:])
        centre = centre_cells(targets.boxes[targets.real], STRIDE)
        centre += torch.randint_like(centre, -1, 2)
        image = targets.real.nonzero()[:, 0]
        return Regions(
            torch.cat([found.image, image]), torch.cat([found.centre, centre]), self.size
        )

    def loss(self, logits: Tensor, targets: Targets) -> Tensor:
        """Focal loss for "an object's centre is in this cell", per object."""
        centres = mark_centres(logits, targets.boxes, targets.real, STRIDE)
        self._log_recall(logits.detach(), centres)
        loss = centre_loss(logits, centres, targets.ignored, STRIDE)
        return loss / targets.count

    def _region_count(self, peaks: Tensor) -> Any:
        return min(self.max_regions, peaks.shape[1])

    def _log_recall(self, logits: Tensor, centres: Tensor) -> None:
        """The share of objects in the core of a region that inference would keep."""
        if centres.any():
            regions, scores = self.select(logits)
            cores = torch.zeros_like(logits)
            x, y = regions.centre.unbind(1)
            cores[regions.image, y, x] = (scores > self.score_thresh).float()
            for _ in range(regions.reach):
                cores = max_of_neighbours(cores)
            get_event_storage().put_scalar("rcn/region_recall", cores[centres > 0].mean().item())

    def _regions_at(self, cell: Tensor, height: int, width: int) -> Regions:
        centre = torch.stack([cell % width, cell // width % height], dim=1)
        return Regions(cell // (height * width), centre, self.size)
