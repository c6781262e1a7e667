"""Which frames of a video were labelled, where its labels do not say.

Most formats write nothing for a frame without objects, and nothing for one that nobody looked at.
Taking the second for the first would teach every object on it as background.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..limits import MAX_FRAME, MAX_SETTINGS_BYTES
from ..structures import Dataset, Video
from .parsing.archives import archive_of
from .parsing.folders import find
from .parsing.text import read_text

STATEMENT = "labelled.txt"
BENCHMARKS = ("uavdt", "visdrone")  # every frame is labelled, however few are on disk
_LONGEST_BURST = 5  # frames in a row that are still a sample, rather than an object's whole visit
_FEWEST_SAMPLES = 4  # fewer lone frames with boxes, in a whole dataset, are taken as they are
_CROWD, _FEWEST_EMPTY = 3, 20  # objects in a frame, and frames without any
_ON_GRID = 0.8  # the share of frames that must keep a step; the others were added by hand


class _Pattern(NamedTuple):
    """Where a video's boxes lie among the frames that could have been labelled."""

    candidates: np.ndarray
    places: np.ndarray  # indices into `candidates`

    @property
    def runs(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.places) > 1))

    @property
    def is_sparse(self) -> bool:
        count = len(self.places)
        is_lone = count < 1.5 * self.runs and count <= 0.6 * len(self.candidates)
        return is_lone or (
            count <= _LONGEST_BURST * self.runs and count <= len(self.candidates) / 4
        )

    def grid(self, step: int) -> np.ndarray | None:
        """Every `step`th candidate, if nearly all boxes lie on those."""
        start, uses = Counter((self.places % step).tolist()).most_common(1)[0]
        if uses < _ON_GRID * len(self.places):
            return None
        return np.union1d(self.candidates[start::step], self.candidates[self.places])


def with_labelled_frames(dataset: Dataset, path: Path) -> Dataset:
    """Fill `Video.labelled` from the user's statement, or else from the pattern of the labels."""
    if dataset.layout in BENCHMARKS:
        return dataset
    statement = _statement_file(path)
    stated = _read_statement(statement, dataset) if statement.is_file() else {}
    choices = {v.name: stated.get(v.name, stated.get("")) for v in dataset.videos}
    unstated = [v for v in dataset.videos if choices[v.name] is None and not _is_still(v)]
    recognised = _recognise(unstated, statement)
    for video in unstated:
        if video.name not in recognised and (pattern := _broken_off(video)):
            raise _ambiguous(video.name, pattern, statement)
    videos = [
        replace(video, labelled=recognised.get(video.name, video.labelled))
        if (choice := choices[video.name]) is None
        else _as_stated(video, choice)
        for video in dataset.videos
    ]
    return replace(dataset, videos=tuple(videos))


def _recognise(videos: Sequence[Video], statement: Path) -> dict[str, list[int]]:
    """The labelled frames of the videos that have labels on every nth frame."""
    patterns = {video.name: pattern for video in videos if (pattern := _sparse_pattern(video))}
    with_boxes = sum(len(video.labels) > 0 for video in videos)
    # Among videos labelled throughout, a few lone boxes are an object that came and went.
    is_habit = 2 * len(patterns) > with_boxes
    patterns = {name: p for name, p in patterns.items() if is_habit or p.runs > _FEWEST_SAMPLES}
    if sum(pattern.runs for pattern in patterns.values()) < _FEWEST_SAMPLES:
        return {}
    steps = {name: np.diff(pattern.places).tolist() for name, pattern in patterns.items()}
    usual = _usual_step([step for own in steps.values() for step in own])
    found = {}
    for name, pattern in patterns.items():
        step = _usual_step(steps[name]) or usual
        if step is None or (grid := pattern.grid(step)) is None:
            raise _ambiguous(name, pattern, statement)
        found[name] = grid.tolist()
    for video in videos if is_habit and usual else ():
        if not len(video.labels):
            found[video.name] = _candidates(video)[::usual].tolist()
    return found


def _is_still(video: Video) -> bool:
    return video.labelled == [0]


def _usual_step(steps: Sequence[int]) -> int | None:
    if not steps:
        return None
    step, uses = Counter(steps).most_common(1)[0]
    return step if step > 1 and uses >= max(len(steps) / 2, _FEWEST_SAMPLES - 1) else None


def _sparse_pattern(video: Video) -> _Pattern | None:
    frames = np.unique(video.labels.frame)
    if not len(frames) or len(frames) > _LONGEST_BURST * _Pattern(frames, frames).runs:
        return None  # and no video needs to be opened
    candidates = _candidates(video)
    pattern = _Pattern(candidates, np.flatnonzero(np.isin(candidates, frames)))
    return pattern if len(pattern.places) and pattern.is_sparse else None


def _broken_off(video: Video) -> _Pattern | None:
    """The pattern, if whole crowds come and go at once and leave much of the video empty."""
    frames, counts = np.unique(video.labels.frame, return_counts=True)
    if counts.max(initial=0) < _CROWD:
        return None
    candidates = _candidates(video)
    boxes = np.zeros(len(candidates), int)
    boxes[np.isin(candidates, frames)] = counts[np.isin(frames, candidates)]
    edges = np.flatnonzero(np.diff(boxes > 0))
    is_abrupt = len(edges) and (boxes[edges] + boxes[edges + 1] >= _CROWD).all()
    if is_abrupt and np.count_nonzero(boxes == 0) >= max(len(boxes) / 3, _FEWEST_EMPTY):
        return _Pattern(candidates, np.flatnonzero(boxes))
    return None


def _candidates(video: Video) -> np.ndarray:
    try:
        existing = np.asarray(video.frames.indices) if video.frames else None
    except InputError:  # whoever needs the frames will name the fault
        existing = None
    if video.labelled is None:
        return np.arange(video.labels.frame.max(initial=0) + 1) if existing is None else existing
    listed = np.asarray(video.labelled)
    return listed if existing is None else listed[np.isin(listed, existing)]


def _ambiguous(name: str, pattern: _Pattern, statement: Path) -> InputError:
    first = ", ".join(map(str, pattern.candidates[pattern.places[:4]] + 1))
    return InputError(
        f"{name}: only {len(pattern.places):,} of {len(pattern.candidates):,} frames "
        f"have boxes ({first}, ...), and the labels do not say whether the others are empty or "
        "were not labelled. State which:\n"
        f"  echo boxes > {quote(str(statement))}    # only the frames with boxes were labelled\n"
        f"  echo all > {quote(str(statement))}      # all were labelled, and the others are empty"
    )


def _statement_file(path: Path) -> Path:
    place = archive_of(path) or (path.parent if path.parent.is_file() else path)
    return find(place if place.is_dir() else place.parent, STATEMENT)


def _read_statement(path: Path, dataset: Dataset) -> dict[str, str | list[int]]:
    """Lines of `[video:] all | boxes | frames`. The key "" stands for the videos not named."""
    names = {"", *(video.name for video in dataset.videos)}
    stated: dict[str, str | list[int]] = {}
    for number, line in enumerate(read_text(path, MAX_SETTINGS_BYTES).split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, _, choice = (part.strip() for part in line.rpartition(":"))
        try:
            if name not in names:
                raise ValueError(f"the dataset has no video {name!r}")
            if name in stated:
                raise ValueError(f"a second line for {name or 'all videos'}")
            is_word = choice.lower() in ("all", "boxes")
            stated[name] = choice.lower() if is_word else _frames(choice)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from error
    return stated


def _frames(text: str) -> list[int]:
    """Frames from 0, for a list such as `1-300, 450, 500-900/10` that counts from 1."""
    chosen = np.zeros(MAX_FRAME + 1, bool)
    for part in re.split(r"[\s,;]+", re.sub(r"\s*([-/])\s*", r"\1", text).strip(" ,;")):
        found = re.fullmatch(r"([0-9]{1,8})(?:-([0-9]{1,8})(?:/([1-9][0-9]{0,7}))?)?", part)
        if not found or not 0 < int(found[1]) <= int(found[2] or found[1]) <= MAX_FRAME:
            raise ValueError(
                f"{part!r:.40}: write all, boxes, or frames from 1 as 1-300, 450, 500-900/10"
            )
        chosen[int(found[1]) - 1 : int(found[2] or found[1]) : int(found[3] or 1)] = True
    return np.flatnonzero(chosen).tolist()


def _as_stated(video: Video, choice: str | list[int]) -> Video:
    if isinstance(choice, str):
        if choice == "all" or _is_still(video):
            return video
        return replace(video, labelled=np.unique(video.labels.frame).tolist())
    return replace(video, labels=video.labels[np.isin(video.labels.frame, choice)], labelled=choice)
