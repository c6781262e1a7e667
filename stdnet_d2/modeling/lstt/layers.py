"""The attention and feed-forward layers that LSTT is built from."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ...ops import deformable_attention
from .pyramid import Pyramid

_SAMPLING_COST = 8  # of one multiply-add in a sampling kernel, against one in a matrix product


class Width(NamedTuple):
    """The sizes that all layers share."""

    channels: int
    hidden: int
    heads: int
    levels: int
    points: int
    dropout: float


class Queries(NamedTuple):
    content: Tensor  # (N, Q, C)
    position: Tensor  # (N, Q, C)
    boxes: Tensor  # (N, Q, 4), or (N, Q, 2) points while learned queries have no size yet


def mlp(*sizes: int) -> nn.Sequential:
    layers = [
        part for pair in pairwise(sizes) for part in (nn.Linear(*pair), nn.ReLU(inplace=True))
    ]
    return nn.Sequential(*layers[:-1])


class DroppingReLU(nn.Dropout):
    """One module for both, so that the linear layers around it keep their numbers."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.relu_())


def feed_forward(width: Width) -> nn.Sequential:
    wider, narrower = (
        nn.Linear(width.channels, width.hidden),
        nn.Linear(width.hidden, width.channels),
    )
    return nn.Sequential(wider, DroppingReLU(width.dropout), narrower)


def xavier(*layers: Any) -> None:
    for layer in layers:
        nn.init.xavier_uniform_(layer.weight)
        nn.init.zeros_(layer.bias)


def start_as_published(layer: Any) -> None:
    """Deformable DETR's initial weights, for a layer of its encoder or decoder."""
    xavier(layer.attention.value, layer.attention.output)
    for linear in layer.feed_forward[::2]:
        nn.init.xavier_uniform_(linear.weight)


def zeroed(layer: nn.Linear) -> nn.Linear:
    """A last layer that makes its residual branch start as nothing."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def star_of_points(heads: int, points: int) -> Tensor:
    """(H, P, 2) starting offsets in cells: each head looks in its own direction."""
    angles = torch.arange(heads) * (2 * math.pi / heads)
    directions = torch.stack([angles.cos(), angles.sin()], dim=1)
    directions /= directions.abs().amax(1, keepdim=True)
    return directions[:, None] * torch.arange(1, points + 1)[:, None]


class AddAndNorm(nn.LayerNorm):
    def __init__(self, width: Width) -> None:
        super().__init__(width.channels)
        self.dropout = nn.Dropout(width.dropout)

    def forward(self, x: Tensor, update: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x + self.dropout(update))


class DeformableAttention(nn.Module):
    def __init__(self, width: Width) -> None:
        super().__init__()
        self.layout = width.heads, width.levels, width.points
        self.offsets = zeroed(nn.Linear(width.channels, math.prod(self.layout) * 2))
        self.weights = zeroed(nn.Linear(width.channels, math.prod(self.layout)))
        self.value = nn.Linear(width.channels, width.channels)
        self.output = nn.Linear(width.channels, width.channels)
        star = star_of_points(width.heads, width.points)[:, None].expand(*self.layout, 2)
        self.offsets.bias.data.copy_(star.flatten())

    def forward(self, query: Tensor, reference: Tensor, memory: Pyramid) -> Tensor:
        """(N, Q, C) queries sample around (N, Q, 2) points or within (N, Q, 4) boxes."""
        heads, levels, points = self.layout
        offsets, origins = self.offsets(query), None
        if reference.shape[-1] == 2:
            origins = reference[:, :, None]
        else:  # flat (H·L·P·2) rows, because broadcasting over x and y alone is slow
            centre, size = (
                part.tile(heads * levels * points) for part in reference.split(2, dim=2)
            )
            offsets = torch.addcmul(centre, offsets.float(), size / (2 * points))
        offsets = offsets.unflatten(2, (*self.layout, 2))
        weights = self.weights(query).unflatten(2, (heads, -1)).softmax(3, torch.float32)
        weights = weights.unflatten(3, (levels, points))
        taps = 4 * weights.numel()
        if not self.training and taps * _SAMPLING_COST < memory.cells.numel():
            return self.output(self._project_samples(memory, offsets, weights, origins))
        value = self.value(memory.cells).unflatten(2, (heads, -1))
        return self.output(deformable_attention(value, memory.shapes, offsets, weights, origins))

    def _project_samples(
        self, memory: Pyramid, offsets: Tensor, weights: Tensor, origins: Tensor | None
    ) -> Tensor:
        """Both steps are linear, so a few queries can sample first and project only their sums."""
        heads = self.layout[0]
        # Each head samples all channels, as a query of its own.
        offsets, weights = (x.flatten(1, 2)[:, :, None] for x in (offsets, weights))
        origins = None if origins is None else origins.repeat_interleave(heads, dim=1)
        where = memory.shapes, offsets, weights, origins
        cells = memory.cells[:, :, None]
        # The bias counts only as far as the samples lie on the map.
        sums, on_map = (
            deformable_attention(x, *where).unflatten(1, (-1, heads))
            for x in (cells, torch.ones_like(cells[..., :1]))
        )
        weight, bias = (x.unflatten(0, (heads, -1)) for x in (self.value.weight, self.value.bias))
        return (torch.einsum("nqhc,hdc->nqhd", sums, weight) + on_map * bias).flatten(2)


class QueryAttention(nn.Module):
    """Multi-head attention between queries (Eq. 2-4 and 7).

    With `local`, positions are relative: each head's attention falls with the distance in pixels,
    and a blank key takes it when nothing is near.
    """

    def __init__(self, width: Width, local: bool) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(
            width.channels, width.heads, width.dropout, add_zero_attn=local, batch_first=True
        )
        # The log of each head's range: from 4 to 64 px.
        ranges = torch.linspace(math.log(4), math.log(64), width.heads)
        self.log_range = nn.Parameter(ranges) if local else None

    def forward(
        self, own: Queries, other: Queries, extent: Tensor, positions: bool = True, frames: int = 1
    ) -> Tensor:
        """`other` may join several `frames`; their number does not change the blank key's share."""
        query, key, bias = own.content, other.content, None
        if positions:
            query, key = query + own.position, key + other.position
            if self.log_range is not None:
                here, there = (q.boxes[..., :2] * extent[:2] for q in (own, other))
                distance = torch.cdist(here, there, compute_mode="donot_use_mm_for_euclid_dist")
                bias = (distance[:, None] * -(-self.log_range).exp()[:, None, None]).flatten(0, 1)
                # Below the clamp, weights are denormal numbers, and slow.
                bias = bias.clamp(min=-40) - math.log(frames)
        return self.attention(query, key, other.content, need_weights=False, attn_mask=bias)[0]
