"""The Region Context Network: where in the frame is a small object centred?"""

from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import Conv2d
from detectron2.utils.events import get_event_storage
from torch import Tensor, nn

from ..centre_maps import PRIOR_LOGIT, centre_cells, centre_loss, mark_centres, only_peaks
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
        crowds: bool,
    ) -> None:
        super().__init__()
        self.size = region_size // STRIDE
        self.max_regions = max_regions
        self.train_regions = train_regions
        self.score_thresh = score_thresh
        self.crowds = crowds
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
            "crowds": stdnet.CROWDS,
        }

    def forward(self, features: Tensor) -> Tensor:
        """(N, C, H, W) -> (N, H, W) logits."""
        hidden = self.context(self.reduce(features))
        return self.score(hidden.permute(0, 2, 3, 1).float())[..., 0].float()

    def select(self, logits: Tensor, count: Any = None) -> tuple[Regions, Tensor]:
        """The `count` highest peaks of each image, best first, and their scores.

        By default they are `max_regions`, and with `crowds` as many more as pass the threshold.
        """
        images, height, width = logits.shape
        peaks = only_peaks(logits).flatten(1)
        if count is not None or not self.crowds:
            count = min(count or self.max_regions, height * width)
        else:  # a tensor, so that an exported graph counts anew in each frame
            count = (peaks.sigmoid() > self.score_thresh).sum(1).max()
            count = count.clamp(min=self.max_regions).clamp(max=height * width)
        top, cell = peaks.topk(count)
        cell = cell + torch.arange(images, device=cell.device)[:, None] * (height * width)
        return self._regions_at(cell.flatten(), height, width), top.flatten().sigmoid()

    def select_for_training(self, logits: Tensor, targets: Targets) -> Regions:
        """The batch's highest peaks, which hold its hard negatives, and a region on each object."""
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
        self._log_recall(logits.detach(), targets)
        centres = mark_centres(logits, targets.boxes, targets.real, STRIDE)
        loss = centre_loss(logits, centres, targets.ignored, STRIDE)
        return loss / targets.count

    def _log_recall(self, logits: Tensor, targets: Targets) -> None:
        """The share of objects in the core of a region that inference would keep."""
        if targets.real.any():
            regions, scores = self.select(logits)
            held = regions.holds(targets.boxes[regions.image])
            held &= (scores > self.score_thresh)[:, None]
            recalled = held.unflatten(0, (len(logits), -1)).any(1)[targets.real]
            get_event_storage().put_scalar("rcn/region_recall", recalled.float().mean().item())

    def _regions_at(self, cell: Tensor, height: int, width: int) -> Regions:
        centre = torch.stack([cell % width, cell // width % height], dim=1)
        return Regions(cell // (height * width), centre, self.size)
