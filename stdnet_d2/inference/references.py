"""Which frames LSTT looks at beside the current one (section 3.2, Table 3)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_UNIFORM_STEP = 2


@dataclass(frozen=True)
class ReferenceSampler:
    """Slots alternate between past and future, nearest first; the first `short` are short-term."""

    short: int = 6
    long: int = 8
    strategy: str = "progressive"
    whole_video: bool = False  # long-term slots span the video, not just `reach`

    @classmethod
    def for_config(cls, cfg: Any) -> "ReferenceSampler | None":
        """None for a model that looks at one frame at a time."""
        lstt = cfg.MODEL.LSTT
        if cfg.MODEL.META_ARCHITECTURE != "LSTT" or not lstt.SHORT_TERM_FRAMES:
            return None
        return cls(lstt.SHORT_TERM_FRAMES, lstt.LONG_TERM_FRAMES, lstt.SAMPLER, lstt.WHOLE_VIDEO)

    def offsets(self, rng: np.random.Generator) -> np.ndarray:
        low, high = self._ranges()
        distance = rng.integers(low, high + 1)
        if self.strategy == "random":
            return np.sort(distance) * rng.choice([-1, 1], len(distance))
        return distance * np.where(np.arange(len(distance)) % 2, 1, -1)

    def positions(self, current: int, last: int, rng: np.random.Generator) -> np.ndarray:
        """The references of a frame in a video whose frames are 0..last.

        One that would fall outside is mirrored to the other side, or failing that moved to the
        nearest frame. So `last = current` samples the past alone, as live video must.
        """
        offsets = self.offsets(rng)
        outside = (current + offsets < 0) | (current + offsets > last)
        offsets = np.where(outside, -offsets, offsets)
        if self.whole_video and self.long and self.strategy != "uniform":
            offsets[self.short :] = self._across_the_video(current, last, rng)
        return (current + offsets).clip(0, last)

    @property
    def reach(self) -> int:
        return int(self._ranges()[1].max())

    @property
    def short_reach(self) -> int:
        return int(self._ranges()[1][: self.short].max())

    def _across_the_video(self, current: int, last: int, rng: np.random.Generator) -> np.ndarray:
        """Long-term offsets: one from each of the segments, growing exponentially, into which
        each side is divided from the short term to the video's end."""
        if self.strategy == "random":
            return rng.integers(last + 1, size=self.long) - current
        slot, near = np.arange(self.long), self.short_reach
        future = np.where(slot % 2, last - current > near, current <= near)
        far = np.maximum(np.where(future, last - current, current), near)
        segments = (self.long + 1) // 2
        low, high = (near * (far / near) ** ((slot // 2 + end) / segments) for end in (0, 1))
        return np.ceil(rng.uniform(low, high)).astype(int) * np.where(future, 1, -1)

    def _ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest distance of each slot."""
        rank = np.arange(self.short + self.long) // 2
        if self.strategy == "uniform":
            return (rank + 1) * _UNIFORM_STEP, (rank + 1) * _UNIFORM_STEP
        if self.strategy == "random":
            return np.ones_like(rank), np.full_like(rank, 2 ** rank[-1])
        return 2**rank // 2 + 1, 2**rank  # 1, 2, 3-4, 5-8, ...


@dataclass(frozen=True)
class TrainingReferences:
    """A random part of the sampler's slots: attention does not depend on their number."""

    sampler: ReferenceSampler
    short: int
    long: int

    @classmethod
    def for_config(cls, cfg: Any) -> "TrainingReferences | None":
        if not (sampler := ReferenceSampler.for_config(cfg)):
            return None
        short = min(max(cfg.MODEL.LSTT.TRAIN_SHORT_TERM_FRAMES, 1), sampler.short)
        long = min(max(cfg.MODEL.LSTT.TRAIN_LONG_TERM_FRAMES, 1), sampler.long)
        return cls(sampler, short, long)

    def __call__(self, current: int, last: int, rng: np.random.Generator) -> np.ndarray:
        positions = self.sampler.positions(current, last, rng)
        short, long = np.split(positions, [self.sampler.short])
        return np.r_[rng.permutation(short)[: self.short], rng.permutation(long)[: self.long]]
