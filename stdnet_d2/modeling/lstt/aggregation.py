"""Long short-term feature aggregation (section 3.4, Eq. 2-8)."""

import re
from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from .alignment import time_embedding
from .layers import Queries, QueryAttention, Width, zeroed


class AggregationLayer(nn.Module):
    """Long-term queries enrich short-term ones, and those the current. Starts as the identity."""

    def __init__(self, cfg: CfgNode, width: Width, last: bool) -> None:
        super().__init__()
        lstt, local = cfg.MODEL.LSTT, cfg.MODEL.LSTT.QUERY_SELECTION
        self.short_positions = lstt.SHORT_TERM_POSITIONS
        self.long_positions = lstt.LONG_TERM_POSITIONS
        self.long_term = (
            QueryAttention(width, local and self.long_positions) if lstt.LONG_TERM_FRAMES else None
        )
        self.short_term = QueryAttention(width, local and self.short_positions)
        # After the last layer comes the decoder's own self-attention.
        self.self_attention = None if last else QueryAttention(width, local)
        for stage in filter(None, (self.long_term, self.short_term, self.self_attention)):
            zeroed(stage.attention.out_proj)

    def forward(
        self,
        current: Queries,
        recent: Queries,
        frames: int,
        long: Sequence[Queries],
        extent: Tensor,
    ) -> tuple[Queries, Queries]:
        """`recent` joins the queries of so many short-term `frames`."""
        if self.long_term is not None:  # ζ_g, Eq. 5
            context = self.long_term(recent, _joined(long), extent, self.long_positions, len(long))
            recent = _plus(recent, context)
        # ζ_s, Eq. 8
        update = self.short_term(current, recent, extent, self.short_positions, frames)
        current = _plus(current, update)
        if self.self_attention is not None:
            current = _plus(current, self.self_attention(current, current, extent))
        return current, recent


class LongShortTermAggregation(nn.Module):
    def __init__(self, cfg: CfgNode, width: Width) -> None:
        super().__init__()
        lstt = cfg.MODEL.LSTT
        self.takes_long_term = lstt.LONG_TERM_FRAMES > 0
        self.when = time_embedding(lstt.SIGNED_TIME, width.channels)
        self.layers = nn.ModuleList(
            AggregationLayer(cfg, width, last=number == lstt.AGGREGATION_LAYERS - 1)
            for number in range(lstt.AGGREGATION_LAYERS)
        )

    def forward(
        self,
        current: Queries,
        short: Sequence[Queries],
        bins: Tensor,
        long: Sequence[Queries],
        extent: Tensor,
    ) -> Queries:
        when = self.when[bins].repeat_interleave(short[0].content.shape[1], dim=1)
        recent = _plus(_joined(short), when)
        for layer in self.layers:
            current, recent = layer(current, recent, len(short), long, extent)
        return current

    def _load_from_state_dict(self, weights: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # Checkpoints of 0.2.0 hold their one layer without a number.
        for key in list(weights):
            if re.match(rf"{re.escape(prefix)}(long|short)_term\.", key):
                weights[key.replace(prefix, f"{prefix}layers.0.", 1)] = weights.pop(key)
        super()._load_from_state_dict(weights, prefix, *args)


def _joined(frames: Sequence[Queries]) -> Queries:
    return Queries(*(torch.cat(parts, dim=1) for parts in zip(*frames, strict=True)))


def _plus(queries: Queries, update: Tensor) -> Queries:
    return queries._replace(content=queries.content + update)
