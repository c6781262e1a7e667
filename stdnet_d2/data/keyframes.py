"""Tracks as keyframes, with straight lines between them, as CVAT and Label Studio keep them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError

MAX_FILLED = 20_000_000  # boxes of one file, which a few keyframes could otherwise multiply
TOLERANCE = 0.1  # how far a line may pass from a box's edge, as a share of the box's side
MIN_TOLERANCE = 0.5  # px


class Keyframe(NamedTuple):
    frame: int
    box: Sequence[float]
    score: float = 1.0
    visible: bool = True  # False ends a run: nothing is there until the next keyframe


def require_few_enough(tracks: Iterable[Sequence[Keyframe]], source: Path) -> None:
    pairs = (pair for keyframes in tracks for pair in pairwise(sorted(keyframes)))
    if sum(b.frame - a.frame for a, b in pairs if a.visible) > MAX_FILLED:
        raise InputError(f"{source}: its tracks fill more than the limit of {MAX_FILLED:,} boxes")


def filled(
    keyframes: Sequence[Keyframe], step: int = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, boxes and scores of a track, on every `step`th frame between its keyframes."""
    frames, boxes, scores, visible = map(np.array, zip(*sorted(keyframes), strict=True))
    lengths = np.append(np.diff(frames), 1)
    counts = np.maximum(-(-lengths // step), 1) * visible
    rows = np.repeat(np.arange(len(frames)), counts)
    passed = step * (np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows])
    change = np.diff(boxes, axis=0, append=boxes[-1:]) / np.maximum(lengths, 1)[:, None]
    return frames[rows] + passed, boxes[rows] + passed[:, None] * change[rows], scores[rows]


def thinned(run: Iterable[Keyframe]) -> Iterator[Keyframe]:
    """Those boxes, given by corners on consecutive frames, from which `filled` recovers the rest.

    A line from the last keyframe grows while its slope passes near every box that it skips.
    """
    boxes = iter(run)
    yield (start := next(boxes))
    last, allowed = start, [(-math.inf, math.inf)] * 4
    for current in boxes:
        if not all(a <= s <= b for s, (a, b) in zip(_slopes(start, current), allowed, strict=True)):
            yield (start := last)
            allowed = [(-math.inf, math.inf)] * 4
        left, top, right, bottom = current.box
        slack = [
            max(TOLERANCE * side, MIN_TOLERANCE) / (current.frame - start.frame)
            for side in (right - left, bottom - top) * 2
        ]
        limits = zip(allowed, _slopes(start, current), slack, strict=True)
        allowed = [
            (max(low, slope - by), min(high, slope + by)) for (low, high), slope, by in limits
        ]
        last = current
    if last is not start:
        yield last


def _slopes(start: Keyframe, end: Keyframe) -> list[float]:
    return [(b - a) / (end.frame - start.frame) for a, b in zip(start.box, end.box, strict=True)]
