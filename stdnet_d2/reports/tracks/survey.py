"""What each track did, and the counts over all of them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...boxes import centres
from ...errors import InputError
from ...structures import ANY_OBJECT, BoxTable
from .clips import Clip
from .places import Line, Zone


class Crossing(NamedTuple):
    line: int  # from 1
    direction: str
    seconds: float


class Track(NamedTuple):
    clip: Clip
    id: int
    class_name: str
    boxes: BoxTable  # in order of time
    seconds: np.ndarray  # of each box
    length: float  # px
    crossings: list[Crossing]
    zone_seconds: list[float | None]  # None for a zone that it never entered
    is_continued: bool  # from the live file before, where it was counted

    @property
    def duration(self) -> float:
        return float(self.seconds[-1] - self.seconds[0])

    @property
    def speed(self) -> float:
        return self.length / self.duration if self.duration else 0.0

    @property
    def score(self) -> float:
        return float(self.boxes.score.mean())


class Survey:
    def __init__(
        self,
        clips: Sequence[Clip],
        classes: Sequence[str],
        lines: Sequence[Line] = (),
        zones: Sequence[Zone] = (),
    ) -> None:
        self.clips, self.classes, self.lines, self.zones = clips, classes, lines, zones
        self.has_wall_times = any(clip.wall_times for clip in clips)
        self.tracks_of: dict[str, list[Track]] = {}
        for before, clip in zip([None, *clips], clips, strict=False):
            carried = before.boxes.track.tolist() if before and clip.continues(before) else []
            self.tracks_of[clip.name] = list(self._tracks_in(clip, set(carried)))
        self.tracks = [track for tracks in self.tracks_of.values() for track in tracks]

    def counts(self) -> Counter[str]:
        """Distinct objects by class, the commonest first."""
        names = Counter(track.class_name for track in self.tracks if not track.is_continued)
        return Counter(dict(names.most_common()))

    def crossings_of(self, number: int) -> dict[str, Counter[str]]:
        """By direction and then by class, for the line of this number."""
        counts = {direction: Counter[str]() for direction in self.lines[number - 1].directions}
        for track in self.tracks:
            for crossing in track.crossings:
                if crossing.line == number:
                    counts[crossing.direction][track.class_name] += 1
        return counts

    def visits_to(self, number: int) -> dict[str, Any]:
        """How many tracks entered the zone of this number, and their time there."""
        stays = [s for track in self.tracks if (s := track.zone_seconds[number - 1]) is not None]
        return {"tracks": len(stays), "seconds": round(sum(stays), 3)}

    def _tracks_in(self, clip: Clip, carried: set[int]) -> Iterator[Track]:
        rows = clip.boxes[np.lexsort((clip.boxes.frame, clip.boxes.track))]
        is_repeat = (np.diff(rows.track) == 0) & (np.diff(rows.frame) == 0)
        if is_repeat.any():
            track, frame = rows.track[is_repeat.argmax()], rows.frame[is_repeat.argmax()]
            raise InputError(
                f"{clip.name}: id {track} stands twice in frame {frame + 1}, so these are no "
                "tracks; run `stdnet-d2 link` on them first"
            )
        times, (ids, starts) = clip.seconds(rows.frame), np.unique(rows.track, return_index=True)
        for track, start, stop in zip(ids.tolist(), starts, [*starts[1:], len(rows)], strict=False):
            boxes, seconds = rows[start:stop], times[start:stop]
            path, sides = centres(boxes.xywh), np.sqrt(boxes.area)
            crossings = [
                Crossing(number, direction, round(float(seconds[at]), 3))
                for number, line in enumerate(self.lines, 1)
                for at, direction in line.crossings(path, sides)
            ]
            stays = [_time_within(zone.contains(path), seconds) for zone in self.zones]
            length = float(np.hypot(*np.diff(path, axis=0).T).sum())
            name = self._name_of(boxes)
            yield Track(
                clip, track, name, boxes, seconds, length, crossings, stays, track in carried
            )

    def _name_of(self, boxes: BoxTable) -> str:
        class_ids, place = np.unique(boxes.class_id, return_inverse=True)
        class_id = class_ids[np.bincount(place, boxes.score).argmax()]
        if 0 <= class_id < len(self.classes):
            return self.classes[class_id]
        return str(class_id + 1) if class_id >= 0 else ANY_OBJECT


def _time_within(is_inside: np.ndarray, seconds: np.ndarray) -> float | None:
    """A step over the edge counts half."""
    steps = np.diff(seconds)
    return float(steps @ is_inside[1:] + steps @ is_inside[:-1]) / 2 if is_inside.any() else None
