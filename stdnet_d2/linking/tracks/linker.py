"""Linking detections into tracks by their motion, from past frames alone. See docs/linking.md."""

from dataclasses import dataclass

import numpy as np

from ...jit import jit
from ..detections import FrameDetections
from .camera import follow_camera
from .filtering import advance, as_records, predict
from .grid import build_grid
from .matching import UNMATCHED, match
from .output import TrackedDetections, report
from .state import Tracks

_NO_CORRELATION = np.zeros((0, 0))


@dataclass(frozen=True)
class TrackLinker:
    per_class: bool = True  # else a track takes boxes of any class, and they vote on its own

    def step(
        self,
        frame: FrameDetections,
        tracks: Tracks,
        correlation: np.ndarray | None = None,
        size: tuple[int, int] | None = None,
    ) -> tuple[TrackedDetections, Tracks]:
        """The frame's linked detections, and the tracks for the next frame.

        Args:
            frame: scores run from 0 to 1. A negative class has no vote.
            correlation: ρ between the previous frame's regions and this one's.
            size: the frame's (width, height). A change of it ends every track.
        """
        if size != tracks.size:
            tracks = Tracks(last_id=tracks.last_id)
        rho = _NO_CORRELATION if correlation is None else np.ascontiguousarray(correlation, float)
        found, ahead = as_records(frame), predict(tracks.records)
        grid = build_grid(found)
        pan = follow_camera(ahead, found, grid)
        track_of = match(ahead, found, grid, rho, self.per_class)
        records, origin, last_id = advance(ahead, found, track_of, pan, tracks.last_id)

        votes = tracks.votes if self.per_class else _vote(tracks.votes, origin, found, records)
        linked = report(records, found, size, rescore=tracks.frames > 0)
        return linked, Tracks(records, votes, last_id, tracks.frames + 1, size)


@jit
def _vote(
    before: np.ndarray, origin: np.ndarray, found: np.ndarray, tracks: np.ndarray
) -> np.ndarray:
    """Add the detections' scores to their tracks' votes, and give each track the leading class."""
    known = classes = before.shape[1]
    for box in found:
        classes = max(classes, box.class_id + 1)
    votes = np.zeros((len(tracks), classes))
    for i, track in enumerate(tracks):
        for c in range(0 if origin[i] == UNMATCHED else known):
            votes[i, c] = before[origin[i], c]
        if i < len(found) and found[i].class_id >= 0:
            c = found[i].class_id
            votes[i, c] += found[i].score
            if track.class_id < 0 or votes[i, c] > votes[i, track.class_id]:
                track.class_id = c
    return votes
