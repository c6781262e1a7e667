"""LSTT's oracle: the labels say where each object is in the short-term frames."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from label_paths import label_ids

from stdnet_d2.boxes import centres
from stdnet_d2.modeling.lstt.motion_offsets import Motion
from stdnet_d2.structures import BoxTable


class TrueOffsets:
    """For one video. Cells without an object keep the offsets that the model gave them."""

    def __init__(self, labels: BoxTable, width: int) -> None:
        self.labels, self.width = labels[~labels.ignore], width
        self.ids = label_ids(self.labels)
        keys = zip(self.labels.frame.tolist(), self.ids.tolist(), strict=True)
        self.places = dict(zip(keys, centres(self.labels.xywh), strict=True))

    def mended(
        self, motion: Motion, shape: Sequence[int], frame: int, distances: Sequence[int]
    ) -> tuple[Motion, list[bool]]:
        """Also, for each movement of a cell or more: had the model covered half of it?"""
        stride = 2 ** round(math.log2(self.width / shape[1]))
        offsets, followed = motion.offsets[0].unflatten(0, shape).cpu().numpy().copy(), []
        learnt, now = offsets.copy(), self.labels.frame == frame
        for own, box in zip(self.ids[now].tolist(), self.labels.xyxy[now], strict=True):
            here = self.places[frame, own]
            left, top, right, bottom = (box.clip(0) // stride).astype(int)
            column, row = (here // stride).astype(int).clip(0, np.subtract(shape[::-1], 1))
            for slot, distance in enumerate(distances):
                if (there := self.places.get((frame + distance, own))) is not None:
                    moved = (there - here) / stride
                    offsets[top : bottom + 1, left : right + 1, slot] = moved
                    if (length := np.hypot(*moved)) >= 1:
                        followed.append(np.hypot(*moved - learnt[row, column, slot]) < length / 2)
        mended = torch.from_numpy(offsets).view_as(motion.offsets).to(motion.offsets)
        return motion._replace(offsets=mended), followed
