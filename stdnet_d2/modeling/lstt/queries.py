"""Where queries come from: learned embeddings, or the dynamic query generator G of Eq. 6."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...ops import upload
from ..centre_maps import PRIOR_LOGIT, centre_loss, mark_centres, max_of_neighbours, only_peaks
from ..targets import Targets
from .decoder import Prediction, PredictionHead
from .layers import Queries, mlp, xavier
from .pyramid import Pyramid, sine_encoding

_CELLS_PER_OBJECT = 6  # an object belongs to the finest level on which it spans no more


class LearnedQueries(nn.Module):
    def __init__(self, channels: int, count: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(count, 2 * channels))
        self.point = nn.Linear(channels, 2)
        xavier(self.point)

    def forward(self, batch: int) -> Queries:
        position, content = self.embedding.expand(batch, -1, -1).chunk(2, dim=2)
        with torch.autocast(position.device.type, enabled=False):
            return Queries(content, position, self.point(position).sigmoid())


class Generated(NamedTuple):
    queries: Queries
    prediction: Prediction
    centre_loss: Tensor  # 0 without targets


class QueryGenerator(nn.Module):
    """Makes a query of each of a frame's likeliest object centres."""

    def __init__(self, channels: int, num_classes: int, local: bool) -> None:
        super().__init__()
        self.local = local
        self.score = nn.Linear(channels, 1)
        self.content = nn.Sequential(nn.Linear(channels, channels), nn.LayerNorm(channels))
        self.head = PredictionHead(channels, num_classes, local=True)
        self.position = mlp(3, channels, channels)
        nn.init.constant_(self.score.bias, PRIOR_LOGIT)

    def forward(self, memory: Pyramid, count: int, targets: Targets | None = None) -> Generated:
        """With targets, the best cell beside each object is always among the `count` chosen."""
        logits = self.score(memory.cells)[..., 0].float()
        maps, loss = memory.split(logits), logits.new_zeros(())
        if targets is not None:
            centres, loss = self._teach(maps, memory, targets)
            maps = [m + 1e3 * max_of_neighbours(c) for m, c in zip(maps, centres, strict=True)]
        ranking = torch.cat([only_peaks(level.detach()).flatten(1) for level in maps], dim=1)
        chosen = ranking.topk(min(count, ranking.shape[1])).indices

        content = self.content(memory.cells.take_along_dim(chosen[..., None], dim=1))
        anchors = memory.cell_boxes()[chosen] * upload([1, 1, 2, 2], logits.device)
        prediction = self.head(content, anchors)
        boxes, confidence = prediction.boxes.detach(), logits.detach().gather(1, chosen)
        size = (boxes[..., 2:] * memory.extent[2:] / 16).log()
        position = self.position(torch.cat([size, confidence[..., None] / 4], dim=2))
        if not self.local:
            position = position + sine_encoding(boxes[..., :2], content.shape[2])
        return Generated(Queries(content, position, boxes), prediction, loss)

    @staticmethod
    def _teach(
        maps: list[Tensor], memory: Pyramid, targets: Targets
    ) -> tuple[list[Tensor], Tensor]:
        """Each level's map of object centres, and the loss of the scores against them."""
        strides = (memory.cell_sizes() * memory.extent[:2])[:, 0]
        sides = (targets.boxes[..., 2:] - targets.boxes[..., :2]).amax(2)
        levels = torch.bucketize(sides, strides[:-1] * _CELLS_PER_OBJECT)
        centres, losses = [], []
        for level, (logits, stride) in enumerate(zip(maps, memory.cell_sizes(), strict=True)):
            # In cells, since a level's cells need not be square.
            to_cells = 1 / (stride.tile(2) * memory.extent)
            here = targets.real & (levels == level)
            centres.append(mark_centres(logits, targets.boxes * to_cells, here, stride=1))
            losses.append(centre_loss(logits, centres[-1], targets.ignored * to_cells, stride=1))
        return centres, torch.stack(losses).sum() / targets.count
