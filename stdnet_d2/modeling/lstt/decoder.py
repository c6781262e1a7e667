"""Deformable DETR's decoder, with box refinement after each layer."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..centre_maps import PRIOR_LOGIT
from .layers import (
    AddAndNorm,
    DeformableAttention,
    Queries,
    QueryAttention,
    Width,
    feed_forward,
    mlp,
    start_as_published,
    xavier,
    zeroed,
)
from .pyramid import Pyramid


class Prediction(NamedTuple):
    logits: Tensor  # (N, Q, classes)
    boxes: Tensor  # (N, Q, 4)


class PredictionHead(nn.Module):
    """With `local`, a box moves in units of its own size, not of the image's."""

    def __init__(self, channels: int, num_classes: int, local: bool) -> None:
        super().__init__()
        self.local = local
        self.classify = nn.Linear(channels, num_classes)
        self.regress = mlp(channels, channels, channels, 4)
        nn.init.constant_(self.classify.bias, PRIOR_LOGIT)
        zeroed(self.regress[-1])  # type: ignore[arg-type]

    def forward(self, content: Tensor, reference: Tensor) -> Prediction:
        # bf16 cannot tell neighbouring pixels of a large frame apart.
        with torch.autocast(content.device.type, enabled=False):
            logits, deltas = self.classify(content.float()), self.regress(content.float())
        if self.local:
            centre, size = reference.split(2, dim=2)
            moved = centre + deltas[..., :2] * size, size * deltas[..., 2:].clamp(-4, 4).exp()
            return Prediction(logits, torch.cat(moved, dim=2))
        start = F.pad(reference.logit(1e-5), (0, 4 - reference.shape[2]))
        return Prediction(logits, (start + deltas).sigmoid())


class DecoderLayer(nn.Module):
    def __init__(self, width: Width, num_classes: int, local: bool) -> None:
        super().__init__()
        self.self_attention = QueryAttention(width, local)
        self.self_attention_norm = AddAndNorm(width)
        self.attention = DeformableAttention(width)
        self.attention_norm = AddAndNorm(width)
        self.feed_forward = feed_forward(width)
        self.feed_forward_norm = AddAndNorm(width)
        self.head = PredictionHead(width.channels, num_classes, local)
        if not local:
            start_as_published(self)
            xavier(self.self_attention.attention.out_proj)

    def forward(self, queries: Queries, memory: Pyramid) -> tuple[Queries, Prediction]:
        x, position, boxes = queries
        x = self.self_attention_norm(x, self.self_attention(queries, queries, memory.extent))
        x = self.attention_norm(x, self.attention(x + position, boxes, memory))
        x = self.feed_forward_norm(x, self.feed_forward(x))
        prediction = self.head(x, boxes)
        return Queries(x, position, prediction.boxes.detach()), prediction


class Decoder(nn.Module):
    def __init__(self, width: Width, layers: int, num_classes: int, local: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(DecoderLayer(width, num_classes, local) for _ in range(layers))
        if not local:
            nn.init.constant_(self.layers[0].head.regress[-1].bias[2:], -2.0)  # type: ignore

    def forward(self, queries: Queries, memory: Pyramid) -> tuple[Queries, list[Prediction]]:
        """The last layer's queries, and every layer's prediction."""
        predictions = []
        for layer in self.layers:
            queries, prediction = layer(queries, memory)
            predictions.append(prediction)
        return queries, predictions
