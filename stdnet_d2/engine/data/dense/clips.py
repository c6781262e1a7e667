"""Samples of several frames, for LSTT's second stage.

Their planes are (side, side, frames, C): the current frame, then the short-term and the long-term
ones. The objects are the current frame's.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from detectron2.config import CfgNode

from ....data.planes import Moment
from ....data.scenes import Chance, Photo
from ....inference.references import TrainingReferences
from ....structures import Video
from .generated import scene_sample, training_scene
from .real import RealSamples
from .sample import Sample


class Clips(NamedTuple):
    references: TrainingReferences
    short: list[int]  # as many frames away in every clip, so that a pool need not keep them

    @classmethod
    def for_config(cls, cfg: CfgNode) -> "Clips | None":
        """None for a model that looks at one frame at a time."""
        if not (references := TrainingReferences.for_config(cfg)):
            return None
        sampler = references.sampler
        slots = np.linspace(0, sampler.short - 1, references.short).round().astype(int)
        return cls(references, abs(sampler.offsets(Chance(0))[slots]).tolist())

    @property
    def length(self) -> int:
        return 1 + self.references.short + self.references.long

    def sample(self, chance: Chance, at: Callable[[int, Chance], Sample]) -> Sample:
        """`at` makes the sample of the frame at a given time."""
        sampler = self.references.sampler
        far = chance.permutation(sampler.offsets(chance)[sampler.short :])[: self.references.long]
        times = 0, *(distance * chance.sign() for distance in self.short), *far.tolist()
        seed = int(chance.integers(2**62))  # so that all frames get the same crop and flaws
        frames = [at(time, Chance(seed)) for time in times]
        return Sample(np.stack([frame.planes for frame in frames], axis=2), frames[0].objects)

    def generated(
        self, chance: Chance, side: int, distances: Sequence[int], photos: Sequence[Photo] = ()
    ) -> Sample:
        scene = training_scene(chance, side, photos)
        return self.sample(chance, lambda now, alike: scene_sample(alike, scene, distances, now))


class RealClips(RealSamples):
    """Video is read in order, so the other frames of these clips all lie in the past."""

    def __init__(self, cfg: CfgNode, videos: Sequence[Video], count: int, clips: Clips) -> None:
        super().__init__(cfg, videos, count)
        self.clips, self.reach = clips, clips.references.sampler.reach
        self.changes = self.changes.clone()
        self.changes["PAINTED_FRACTION"] = 0.0  # painted objects would stand still in a clip

    def _sample(
        self, recent: Sequence[Moment], objects: np.ndarray, busy: np.ndarray, chance: Chance
    ) -> Sample:
        def at(time: int, alike: Chance) -> Sample:
            return self._crop(recent[max(len(recent) - 1 - abs(time), 0)], objects, busy, alike)

        return self.clips.sample(chance, at)
