"""The frames around the current one, attached to each of a video's model inputs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from ...inference.references import ReferenceSampler
from .alignment import AlignmentInput
from .layers import Queries
from .pyramid import Pyramid

ModelInput = dict[str, Any]
_SPREAD_FRAMES = 64  # at most this many stand for the far parts of a video


@dataclass
class Frame:
    """A frame, and what the model has made of it so far. So each is encoded only once."""

    image: Tensor | None = None
    memory: Pyramid | None = None
    short_term: tuple[AlignmentInput, Queries] | None = None


@dataclass
class LongTermFrame:
    """Lets go of the frame and its features once the model has made its queries, Q_g."""

    frame: Frame | None
    queries: Queries | None = None


class Window(NamedTuple):
    current: Frame
    current_for_later: LongTermFrame
    short: list[Frame]
    distances: list[int]  # of the short-term frames; negative in the past
    long: list[LongTermFrame]

    @classmethod
    def of_still(cls, image: Tensor) -> "Window":
        frame = Frame(image)
        long = LongTermFrame(frame)
        return cls(frame, long, [frame], [0], [long])


def with_references(
    inputs: Iterable[ModelInput],
    sampler: ReferenceSampler,
    live: bool,
    preview: Iterable[ModelInput] | None = None,
) -> Iterator[ModelInput]:
    """One video's inputs, in order, each with its "window". They serve one model, once.

    A frame is held back until its future references have come; `live` holds none back.
    `preview` is a second reading of the video. With it, a sampler that spans the whole video also
    reaches the far future; without it, the whole past and `sampler.reach` frames ahead.
    """
    wanted = preview is not None and sampler.whole_video and not live
    spreads = [_Spread.over(run) for run in _runs_of_one_size(preview or ())] if wanted else []
    for run in _runs_of_one_size(inputs):
        yield from _Run(sampler, live, spreads.pop(0) if spreads else _Spread()).attach(run)


def _runs_of_one_size(inputs: Iterable[ModelInput]) -> Iterator[Iterator[ModelInput]]:
    """Frames of two sizes cannot be aligned, so a change of size starts afresh."""
    return (run for _, run in groupby(inputs, lambda x: x["image"].shape))


class _Spread:
    """Evenly spaced frames of a video of any length, in bounded memory."""

    def __init__(self) -> None:
        self.frames: list[LongTermFrame] = []
        self.step, self.last = 1, -1

    @classmethod
    def over(cls, inputs: Iterable[ModelInput]) -> "_Spread":
        spread = cls()
        for position, frame in enumerate(inputs):
            spread.offer(position, LongTermFrame(Frame(frame["image"].clone())))
        return spread

    def offer(self, position: int, frame: LongTermFrame) -> None:
        self.last = max(self.last, position)
        if position == len(self.frames) * self.step:
            self.frames.append(frame)
        if len(self.frames) > _SPREAD_FRAMES:
            self.frames, self.step = self.frames[::2], 2 * self.step

    def nearest(self, position: int) -> LongTermFrame:
        return self.frames[min(round(position / self.step), len(self.frames) - 1)]


class _Run:
    def __init__(self, sampler: ReferenceSampler, live: bool, spread: _Spread) -> None:
        self.sampler, self.live, self.spread = sampler, live, spread
        self.waiting: dict[int, ModelInput] = {}
        self.short: dict[int, Frame] = {}
        self.long: dict[int, LongTermFrame] = {}

    def attach(self, inputs: Iterable[ModelInput]) -> Iterator[ModelInput]:
        delay = 0 if self.live else self.sampler.reach
        for last, frame in enumerate(inputs):
            # A copy, since the caller may fill its array anew while the frame waits.
            image = frame["image"] if self.live else frame["image"].clone()
            self.waiting[last], self.short[last] = {**frame, "image": image}, Frame(image)
            self.long[last] = LongTermFrame(self.short[last])
            if self.sampler.whole_video:
                self.spread.offer(last, self.long[last])
            if last >= delay:
                yield self._release(last - delay, last)
        for current in list(self.waiting):
            yield self._release(current, last)

    def _release(self, current: int, last: int) -> ModelInput:
        # Seeded by position, so that a video always gives the same result.
        rng = np.random.default_rng(current)
        positions = self.sampler.positions(current, max(last, self.spread.last), rng).tolist()
        short, long = positions[: self.sampler.short], positions[self.sampler.short :]
        window = Window(
            self.short[current],
            self.long[current],
            [self.short[position] for position in short],
            [position - current for position in short],
            [self.long.get(position) or self.spread.nearest(position) for position in long],
        )
        self.short.pop(current - self.sampler.short_reach, None)
        self.long.pop(current - self.sampler.reach, None)
        return {**self.waiting.pop(current), "window": window}
