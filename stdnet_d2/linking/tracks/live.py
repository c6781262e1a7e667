"""Linking from past frames alone, so that each frame's result comes at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ...structures import BoxTable
from ..detections import FrameDetections
from .following import Frame, follow
from .live_ids import give_ids
from .naming import Votes
from .rescoring import gain_by_history, rescored, trust_in_travel
from .settings import Settings
from .state import GAITS, NONE, Scene
from .tables import set_corners

HOLD_LEVEL = 0.25  # of the threshold; a track that sinks under it shows no id meanwhile
BRIDGE_TIME = 0.11  # s in which a missed track gives its predicted box
BRIDGE_HITS = 4
BRIDGE_DECAY = 0.85  # of its score, each frame
BRIDGE_SPREAD = 0.18  # sides; a prediction as unsure as this halves the score
OWN_SHARE = 0.3  # of a detection's own score in its new one; the rest is its track's
LEEWAY = 0.08  # sides; a larger difference to the filter is a manoeuvre, and is not smoothed
SIZE_LEEWAY = 0.1


class TrackedDetections(NamedTuple):
    """The frame's detections in their order, then the boxes that bridge gaps."""

    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,)
    ids: np.ndarray  # (n,) from 1 for a confirmed track, else -1

    def as_table(self, index: int) -> BoxTable:
        return FrameDetections(*self[:3]).as_table(index, self.ids)


class Tracks(NamedTuple):
    """The state of one video. With no arguments, that before its first frame."""

    scene: Scene = Scene()
    ids: np.ndarray = np.zeros(0, np.int64)  # (T,)
    votes: Votes = Votes()
    last_id: int = 0
    frames: int = 0  # since the last cut
    size: tuple[int, int] | None = None  # of the latest frame

    def after_a_cut(self) -> "Tracks":
        return Tracks(last_id=self.last_id)


@dataclass(frozen=True)
class TrackLinker(Settings):
    def step(
        self,
        frame: FrameDetections,
        tracks: Tracks,
        correlation: np.ndarray | None = None,
        size: tuple[int, int] | None = None,
    ) -> tuple[TrackedDetections, Tracks]:
        """The frame's linked detections, and the tracks for the next frame.

        Args:
            frame: scores run from 0 to 1.
            correlation: ρ between the previous frame's regions and this one's.
            size: the frame's (width, height). A change of it ends every track.
        """
        return self.link(Frame(frame.standardized(), size, correlation=correlation), tracks)

    def link(self, frame: Frame, tracks: Tracks) -> tuple[TrackedDetections, Tracks]:
        if frame.size != tracks.size:
            tracks = tracks.after_a_cut()
        scene, boxes, origin, _ = follow(tracks.scene, frame, self)
        ids = np.empty(len(origin), np.int64)
        last_id = give_ids(
            *(scene.tracks, origin, tracks.ids, tracks.last_id),
            *(float(self.threshold), self.evidence_needed, ids),
        )
        votes = tracks.votes.with_frame(origin, boxes)
        given, frames = len(frame.found.scores), tracks.frames + 1
        most = given + len(origin) - len(boxes)
        corners, scores = np.zeros((most, 4)), np.empty(most)
        classes, shown_ids = np.empty(most, np.int64), np.empty(most, np.int64)
        corners[:given], scores[:given], classes[:given] = frame.found[:3]
        width, height = frame.size or (np.inf, np.inf)
        count = _report(
            *(scene.tracks, scene.filters, boxes, ids, votes.winners(self.unclear_class)),
            *(float(self.threshold), self.bridged_frames, trust_in_travel(self), frames),
            *(float(width), float(height), corners, scores, classes, shown_ids),
        )
        linked = corners[:count], scores[:count], classes[:count], shown_ids[:count]
        return TrackedDetections(*linked), Tracks(scene, ids, votes, last_id, frames, frame.size)

    @cached_property
    def bridged_frames(self) -> int:
        return self.frames_in(BRIDGE_TIME, least=1)


@kernel
def _report(
    tracks: np.ndarray,
    filters: np.ndarray,
    boxes: np.ndarray,
    ids: np.ndarray,
    names: np.ndarray,
    threshold: float,
    bridged: int,
    trust: float,
    frames: int,
    width: float,
    height: float,
    corners: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
    shown_ids: np.ndarray,
) -> int:
    """Revise the detections in the last four arrays, and add boxes in gaps. Returns the count."""
    count = len(scores) - len(tracks) + len(boxes)
    for j in range(count):
        scores[j] = rescored(scores[j], gain_by_history(0.0, 0.0, 1, trust), frames)
        shown_ids[j] = NONE
    for i in range(len(tracks)):
        track = tracks[i]
        x, y, w, h, score = track.x, track.y, track.w, track.h, track.score
        if i < len(boxes):
            if track.hits == 1:
                continue
            box, j = boxes[i], boxes[i].source
            keep = 1 / (1 + ((x - box.x) ** 2 + (y - box.y) ** 2) / (LEEWAY * box.side) ** 2)
            x, y = box.x + keep * (x - box.x), box.y + keep * (y - box.y)
            keep = 1 / (1 + ((w - box.w) ** 2 + (h - box.h) ** 2) / (SIZE_LEEWAY * box.side) ** 2)
            w, h = box.w + keep * (w - box.w), box.h + keep * (h - box.h)
            score += OWN_SHARE * (box.score - score)
        elif (
            track.missed <= bridged
            and track.hits >= BRIDGE_HITS
            and 0 < x < width
            and 0 < y < height
        ):
            j, count, sure = count, count + 1, 0.0
            for k in range(GAITS):
                f = filters[i, k]
                sure += f.weight / (1 + f.pp / (BRIDGE_SPREAD * track.side) ** 2)
            score *= sure * BRIDGE_DECAY ** float(track.missed)
        else:
            continue
        set_corners(corners, j, x, y, w, h, width, height)
        gain = gain_by_history(track.lately, track.ever, track.hits, trust)
        scores[j], classes[j] = rescored(score, gain, frames), names[i]
        shown_ids[j] = ids[i] if score >= HOLD_LEVEL * threshold else NONE
    return count
