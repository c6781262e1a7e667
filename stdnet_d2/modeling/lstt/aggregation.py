"""Long short-term feature aggregation (section 3.4, Eq. 2-8)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .alignment import DISTANCE_BINS
from .layers import Queries, QueryAttention, Width, zeroed


class LongShortTermAggregation(nn.Module):
    """Long-term queries enrich short-term ones, and those the current. Starts as the identity."""

    def __init__(
        self,
        width: Width,
        local: bool,
        long_term: bool,
        short_positions: bool,
        long_positions: bool,
    ) -> None:
        super().__init__()
        self.short_positions = short_positions
        self.long_positions = long_positions
        self.long_term = QueryAttention(width, local and long_positions) if long_term else None
        self.short_term = QueryAttention(width, local and short_positions)
        self.when = nn.Parameter(torch.zeros(DISTANCE_BINS, width.channels))
        for stage in filter(None, (self.long_term, self.short_term)):
            zeroed(stage.attention.out_proj)

    def forward(
        self,
        current: Queries,
        short: Sequence[Queries],
        bins: Tensor,
        long: Sequence[Queries],
        extent: Tensor,
    ) -> Queries:
        recent = _joined(short)
        when = self.when[bins].repeat_interleave(short[0].content.shape[1], dim=1)
        recent = recent._replace(content=recent.content + when)
        if self.long_term is not None:  # ζ_g, Eq. 5
            context = self.long_term(recent, _joined(long), extent, self.long_positions, len(long))
            recent = recent._replace(content=recent.content + context)
        # ζ_s, Eq. 8
        update = self.short_term(current, recent, extent, self.short_positions, len(short))
        return current._replace(content=current.content + update)


def _joined(frames: Sequence[Queries]) -> Queries:
    return Queries(*(torch.cat(parts, dim=1) for parts in zip(*frames, strict=True)))
