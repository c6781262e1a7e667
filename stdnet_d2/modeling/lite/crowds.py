"""An RCN for frames with more objects than MAX_REGIONS."""

from typing import Any

from torch import Tensor

from ..stdnet.rcn import RegionContextNetwork


class CrowdRCN(RegionContextNetwork):
    """Keeps `max_regions`, and as many more as pass the threshold."""

    def _region_count(self, peaks: Tensor) -> Any:
        # A tensor, so that an exported graph counts anew in each frame.
        count = (peaks.sigmoid() > self.score_thresh).sum(1).max()
        return count.clamp(min=self.max_regions).clamp(max=peaks.shape[1])
