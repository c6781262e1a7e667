"""The latest samples, held on the training device. A step costs far less than making its samples,
so each is shown many times, turned and recoloured."""

import math

import torch
from detectron2.config import CfgNode
from torch import Tensor

from ....data.planes import LOOK_PLANES
from .sample import MAX_OBJECTS


class SamplePool:
    def __init__(self, cfg: CfgNode, *frames: int) -> None:
        """With a number of `frames`, it holds clips."""
        self.side = side = cfg.INPUT.TRAIN_CROP_SIZE
        shape = side, side, *frames, LOOK_PLANES + len(cfg.MODEL.DENSE.DISTANCES)
        self.capacity = max(cfg.DATALOADER.SHUFFLE_BUFFER_MB * 2**20 // math.prod(shape), 1)
        self.device = torch.device(cfg.MODEL.DEVICE)
        self.planes = torch.empty(self.capacity, *shape, dtype=torch.uint8, device=self.device)
        self.objects = torch.empty(self.capacity, MAX_OBJECTS, 6, device=self.device)
        self.added = 0
        self.turned, self.recoloured = cfg.INPUT.DENSE.ANY_ORIENTATION, cfg.INPUT.DENSE.ANY_COLOUR
        flip = {"horizontal": [0], "vertical": [1], "none": []}[cfg.INPUT.RANDOM_FLIP]
        self.flipped_axes = [0, 1] if self.turned else flip

    def add(self, planes: Tensor, objects: Tensor) -> None:
        """They replace the oldest."""
        slots = torch.arange(self.added, self.added + len(planes), device=self.device)
        self.planes[slots % self.capacity] = planes.to(self.device, non_blocking=True)
        self.objects[slots % self.capacity] = objects.to(self.device, non_blocking=True)
        self.added += len(planes)

    def draw(self, count: int) -> dict[str, Tensor]:
        slots = torch.randint(min(self.added, self.capacity), (count,), device=self.device)
        planes, objects = self.planes.index_select(0, slots), self.objects.index_select(0, slots)
        corners = objects[..., :4].unflatten(2, (2, 2))  # a view
        *flips, turn = (torch.rand(3) < 0.5).tolist()
        for axis in self.flipped_axes:
            if flips[axis]:
                planes = planes.flip(2 - axis)
                corners[..., axis] = self.side - corners[..., axis].flip(2)
        if self.turned and turn:
            planes = planes.transpose(1, 2).contiguous()
            corners.copy_(corners.flip(3))
        if self.recoloured:
            # In bytes, a factor of 255 mirrors a plane about its zero.
            signs = 1 + 254 * torch.randint_like(planes.flatten(1, -2)[:, 0], 2)
            signs[..., LOOK_PLANES:] = signs[..., :1]
            planes.view(count, -1, signs.shape[1]).mul_(signs[:, None])
        return {"planes": planes, "objects": objects}
