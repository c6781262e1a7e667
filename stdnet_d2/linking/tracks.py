"""Linking detections into tracks by their motion, from past frames alone. See docs/linking.md."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .camera import follow_camera
from .detections import FrameDetections
from .filtering import SETTLED, advance, as_records, predict
from .grid import build_grid
from .matching import UNMATCHED, match
from .state import Tracks

MAX_BRIDGED = 3  # frames on end in which a missed track gives its predicted box
OWN_SHARE = 0.2  # of a detection's own score in its new one; the rest is its track's
STILL_WEIGHT = 0.8  # false alarms mostly stand still; mild, since some objects do too
_NO_CORRELATION = np.zeros((0, 0))


class TrackedDetections(NamedTuple):
    """The frame's detections in their order, then the boxes that bridge gaps."""

    boxes: np.ndarray  # (n, 4) x1, y1, x2, y2
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,)
    ids: np.ndarray  # (n,) from 1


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
            frame: scores run from 0 to 1, and classes from 0.
            correlation: ρ between the previous frame's regions and this one's.
            size: the frame's (width, height). A change of it ends every track.
        """
        if size != tracks.size:
            tracks = Tracks(last_id=tracks.last_id)
        correlation = _NO_CORRELATION if correlation is None else correlation
        found, ahead = as_records(frame), predict(tracks.records)
        grid = build_grid(found)
        pan = follow_camera(ahead, found, grid)
        track_of = match(ahead, found, grid, correlation.astype(np.float64), self.per_class)
        records, origin, last_id = advance(ahead, found, track_of, pan, tracks.last_id)

        votes = tracks.votes
        if not self.per_class:
            votes = _add_votes(votes, origin, found)
            records["class_id"] = votes.argmax(axis=1)
        linked = _report(records, frame, size, rescore=tracks.frames > 0)
        return linked, Tracks(records, votes, last_id, tracks.frames + 1, size)


def _add_votes(before: np.ndarray, origin: np.ndarray, found: np.ndarray) -> np.ndarray:
    known = before.shape[1]
    votes = np.zeros((len(origin), max(known, found["class_id"].max(initial=0) + 1)))
    votes[origin != UNMATCHED, :known] = before[origin[origin != UNMATCHED]]
    # Even a box of score 0 has a say, or its class would turn into the first.
    votes[np.arange(len(found)), found["class_id"]] += found["score"] + 1e-9
    return votes


def _report(
    records: np.ndarray, frame: FrameDetections, size: tuple[int, int] | None, rescore: bool
) -> TrackedDetections:
    detected = len(frame.scores)
    x, y, w, h, missed = (records[name] for name in ("x", "y", "w", "h", "missed"))
    boxes = np.stack([x - w / 2, y - h / 2, x + w / 2, y + h / 2], axis=1)
    shown = (missed <= MAX_BRIDGED) & (records["hits"] >= SETTLED)
    if size is not None:
        shown &= (x > 0) & (x < size[0]) & (y > 0) & (y < size[1])
        low, high = np.zeros_like(boxes), np.full_like(boxes, size * 2)
        # A detector that lets its boxes leave the frame is not corrected.
        low[:detected] = np.minimum(frame.boxes, 0)
        high[:detected] = np.maximum(frame.boxes, size * 2)
        boxes = boxes.clip(low, high)
    shown[:detected] = True

    scores = records["score"].copy()
    if rescore:
        scores[:detected] += OWN_SHARE * (frame.scores - scores[:detected])
        scores *= STILL_WEIGHT + (1 - STILL_WEIGHT) * records["motion"]
    columns = boxes, scores, records["class_id"], records["id"]
    return TrackedDetections(*(column[shown] for column in columns))
