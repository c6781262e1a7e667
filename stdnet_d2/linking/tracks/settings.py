"""The few things that the tracker is told about a video, and the spans of time that follow."""

import math
from dataclasses import dataclass
from functools import cached_property

PATIENCE = 2.0  # s that a track waits for its next detection
LONGEST_GAP = 3.0  # s between two tracks that hindsight may join
MOST_FRAMES = 150  # bounds every span of time, and so the memory, at any frame rate

# A detection at the threshold counts 1 as evidence, and one at twice the threshold 2.
LEAST_EVIDENCE = 3.0
MORE_AT_30_FPS = 6.0  # frames that follow closely repeat each other's mistakes


@dataclass(frozen=True)
class Settings:
    per_class: bool = True  # else a track takes boxes of any class, and they vote on its own
    threshold: float = 0.3  # the score from which the detector is believed
    fps: float = 30.0  # of the frames that are linked
    unclear_class: int | None = None  # for a track whose votes are split
    knows_camera: bool = False  # whether its motion is measured from the pictures
    most_evidence: float = math.inf  # that may be asked of a track, in a video of a few frames

    def frames_in(self, seconds: float, least: int) -> int:
        return min(max(round(seconds * self.fps), least), MOST_FRAMES)

    @cached_property
    def patience(self) -> int:
        return self.frames_in(PATIENCE, least=8)

    @property
    def longest_gap(self) -> int:
        return self.frames_in(LONGEST_GAP, least=20)

    @cached_property
    def evidence_needed(self) -> float:
        """For a track to be confirmed."""
        return min(LEAST_EVIDENCE + MORE_AT_30_FPS * min(self.fps / 30, 1), self.most_evidence)
