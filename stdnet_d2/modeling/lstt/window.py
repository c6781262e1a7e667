"""The frames around the current one while a video streams through LSTT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from detectron2.structures import Instances

from ...inference.references import ReferenceSampler
from .alignment import AlignmentInput
from .layers import Queries
from .pyramid import Pyramid


@dataclass
class EncodedFrame:
    """One pass of a frame through the backbone and the encoder, and what is derived from it."""

    memory: Pyramid | None  # dropped once the frame is past the short term
    long_term: Queries | None = None  # Q_g
    short_term: tuple[AlignmentInput, Queries] | None = None  # made when first needed


# The current frame, its short-term frames, their distances, and its long-term frames.
Detect = Callable[
    [EncodedFrame, Sequence[EncodedFrame], Sequence[int], Sequence[EncodedFrame]], Instances
]


class ReferenceWindow:
    """Holds each frame back until its future references have come; `live` holds none back."""

    def __init__(self, sampler: ReferenceSampler, live: bool) -> None:
        self.sampler = sampler
        self.delay = 0 if live else sampler.reach
        self.frames: dict[int, EncodedFrame] = {}
        self._waiting: dict[int, Detect] = {}
        self._last = -1
        self._size = 0, 0

    def push(self, output: dict[str, Any]) -> list[Instances]:
        """Take LSTT's output for the next frame; return the detections of those now complete."""
        done = []
        if self.frames and output["size"] != self._size:  # frames of two sizes cannot be aligned
            done = self.finish()
            self.frames, self._last = {}, -1
        self._last, self._size = self._last + 1, output["size"]
        self.frames[self._last], self._waiting[self._last] = output["encoded"], output["detect"]
        due = self._last - self.delay
        return [*done, self._detect(due)] if due >= 0 else done

    def finish(self) -> list[Instances]:
        return [self._detect(position) for position in list(self._waiting)]

    def _detect(self, current: int) -> Instances:
        # Seeded by position, so that a video always gives the same result.
        positions = self.sampler.positions(current, self._last, np.random.default_rng(current))
        short, long = (part.tolist() for part in np.split(positions, [self.sampler.short]))
        instances = self._waiting.pop(current)(
            self.frames[current],
            [self.frames[position] for position in short],
            [abs(position - current) for position in short],
            [self.frames[position] for position in long],
        )
        if old := self.frames.get(current - self.sampler.short_reach):
            old.memory = old.short_term = None
        self.frames.pop(current - self.sampler.reach, None)
        return instances
