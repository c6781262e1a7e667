"""Deformable DETR's encoder: one frame's feature maps in, its memory M out."""

import torch
from detectron2.layers import get_norm
from torch import Tensor, nn

from .layers import AddAndNorm, DeformableAttention, Width, feed_forward, start_as_published, xavier
from .pyramid import Pyramid


class EncoderLayer(nn.Module):
    def __init__(self, width: Width) -> None:
        super().__init__()
        self.attention = DeformableAttention(width)
        self.attention_norm = AddAndNorm(width)
        self.feed_forward = feed_forward(width)
        self.feed_forward_norm = AddAndNorm(width)

    def forward(self, memory: Pyramid, position: Tensor, centres: Tensor) -> Pyramid:
        x = self.attention_norm(
            memory.cells, self.attention(memory.cells + position, centres, memory)
        )
        return memory.with_cells(self.feed_forward_norm(x, self.feed_forward(x)))


class Encoder(nn.Module):
    """With `local`, nothing depends on the image's size: no group norm, no absolute positions."""

    def __init__(self, in_channels: list[int], width: Width, layers: int, local: bool) -> None:
        super().__init__()
        self.local = local
        channels = width.channels
        convs = [nn.Conv2d(source, channels, 1) for source in in_channels]
        # Levels beyond the backbone's each halve the one before.
        extra = [in_channels[-1], *[channels] * width.levels][: width.levels - len(in_channels)]
        convs += [nn.Conv2d(source, channels, 3, stride=2, padding=1) for source in extra]
        self.projections = nn.ModuleList(
            nn.Sequential(conv, get_norm("BN" if local else "GN", channels)) for conv in convs
        )
        self.level_embedding = nn.Parameter(torch.randn(width.levels, channels))
        self.layers = nn.ModuleList(EncoderLayer(width) for _ in range(layers))
        if not local:
            xavier(*convs)
            for layer in self.layers:
                start_as_published(layer)

    def forward(self, features: list[Tensor], extent: Tensor) -> Pyramid:
        maps = [project(x) for project, x in zip(self.projections, features, strict=False)]
        source = features[-1]
        for project in self.projections[len(features) :]:
            maps.append(source := project(source))
        cells = torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x in maps], dim=1)
        memory = Pyramid(cells, tuple((x.shape[2], x.shape[3]) for x in maps), extent)

        centres = memory.cell_boxes()[None, :, :2]
        levels = zip(self.level_embedding, memory.shapes, strict=True)
        position = torch.cat([embedding.expand(h * w, -1) for embedding, (h, w) in levels])
        if not self.local:
            position = position + memory.cell_encodings()
        for layer in self.layers:
            memory = layer(memory, position, centres)
        return memory
