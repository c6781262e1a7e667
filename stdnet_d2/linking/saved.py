"""Linking a whole video's saved detections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..structures import BoxTable
from .detections import FrameDetections
from .threshold import own_threshold
from .tracks.settings import MOST_FRAMES
from .tubelets.linker import TubeletLinker
from .video import LinkedFrames, TubeletVideoLinker, VideoLinker

USUAL_FPS = 30.0
_GAPS_THAT_SHOW_A_STRIDE = 4
_REVISION = 2.0  # live, the threshold is found anew whenever the video has grown by this factor


def track_table(
    detections: BoxTable,
    fps: float = USUAL_FPS,
    live: bool = False,
    threshold: float | None = None,
    size: tuple[int, int] | None = None,
    resized: Sequence[tuple[int, tuple[int, int]]] = (),
) -> BoxTable:
    """The tracked boxes, up to the last frame with a detection: the video may end there.

    Without a `threshold` it comes from the scores; with `live`, from those so far.
    `resized` lists, in order, the frames from which the size is another.
    """
    regions, detections = _in_order(detections)
    linker = VideoLinker(threshold or own_threshold([detections]), fps, live)
    linked, count, revision = [], 0, 1.0 if live and threshold is None else np.inf
    changes = list(reversed(resized))
    for index, found, cut in _frames(detections):
        while changes and changes[-1][0] <= index:
            size = changes.pop()[1]
        if len(found.scores) and (count := count + 1) >= revision:
            so_far = detections[: detections.frame.searchsorted(index, "right")]
            linker.set_threshold(own_threshold([so_far]))
            revision = _REVISION * count
        linked += linker.push(index, found, size, cut=cut)
    return _as_one(regions, linked + linker.finish())


def link_table(detections: BoxTable, tubelets: TubeletLinker) -> BoxTable:
    """The same boxes, frame by frame, with the scores that their tubelets give them."""
    regions, detections = _in_order(detections)
    linker, linked = TubeletVideoLinker(tubelets), []
    for index, found, cut in _frames(detections):
        linked += linker.push(index, found, None, cut=cut)
    return BoxTable.concat([regions, replace(detections, score=_as_one(regions[:0], linked).score)])


def _in_order(rows: BoxTable) -> tuple[BoxTable, BoxTable]:
    """The regions to ignore, which are passed on as they are, and the detections by frame."""
    regions = rows[rows.ignore.nonzero()[0]]
    if len(regions) or (np.diff(rows.frame) < 0).any():
        rows = rows[np.lexsort((rows.frame, rows.ignore))[: len(rows) - len(regions)]]
    return regions, rows


def _as_one(regions: BoxTable, linked: LinkedFrames) -> BoxTable:
    return BoxTable.concat([regions, *(table for _, table in linked)])


def _frames(detections: BoxTable) -> Iterator[tuple[int, FrameDetections, bool]]:
    """Each frame, its boxes, and whether it follows a gap too long for any linker to bridge."""
    frames, columns = detections.frame, (detections.xyxy, detections.score, detections.class_id)
    starts = np.diff(frames, prepend=-1).nonzero()[0]
    # A detector that ran on every nth frame left no empty frames between them.
    gaps = np.diff(frames[starts])
    stride = int(np.gcd.reduce(gaps)) if len(gaps) >= _GAPS_THAT_SHOW_A_STRIDE else 1
    nothing = FrameDetections(*(column[:0] for column in columns))
    expected = int(frames[0]) % stride if len(frames) else 0
    for start, stop in pairwise([*starts.tolist(), len(frames)]):
        frame = int(frames[start])
        empty = range(expected, frame, stride)
        for index in empty[:MOST_FRAMES]:
            yield index, nothing, False
        found = FrameDetections(*[column[start:stop] for column in columns])
        yield frame, found, len(empty) > MOST_FRAMES
        expected = frame + stride
