"""One video's confirmed boxes, with its pictures and its clock as far as they are known."""

import csv
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...structures import BoxTable
from ...video.frames import FrameSource

_ROLL_OVER = 2.0  # s; a live file that starts so soon after another is its next part


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    boxes: BoxTable
    fps: float
    size: tuple[int, int] | None = None
    frames: FrameSource | None = None
    uses_file_times: bool = False  # which follow a rate that varies
    wall_times: dict[int, datetime] = field(default_factory=dict)  # by frame, for a live run

    def seconds(self, frames: np.ndarray) -> np.ndarray:
        """From the video's start."""
        if self.wall_times:
            start = next(iter(self.wall_times.values()))
            known = [(time - start).total_seconds() for time in self.wall_times.values()]
            return np.interp(frames, list(self.wall_times), known)
        if self.frames and self.uses_file_times:
            distinct, place = np.unique(frames, return_inverse=True)
            return np.array([self.frames.seconds(frame) for frame in distinct.tolist()])[place]
        return frames / self.fps

    def continues(self, other: "Clip") -> bool:
        """Whether a live run rolled over from `other` to this file, so that ids carry on."""
        if not (self.wall_times and other.wall_times):
            return False
        pause = next(iter(self.wall_times.values())) - next(reversed(other.wall_times.values()))
        is_same_source = self.name.rpartition("_")[0] == other.name.rpartition("_")[0]
        return is_same_source and 0 <= pause.total_seconds() < _ROLL_OVER


def read_wall_times(path: Path) -> dict[int, datetime]:
    """From the file of times beside a live result, if there is one."""
    if not path.is_file():
        return {}
    times = {}
    lines = path.read_text(errors="replace").split("\n")[:-1]  # the last may be half written
    lines = ["" if "\0" in line else line for line in lines]  # what a power cut leaves
    for number, row in enumerate(csv.reader(lines[1:]), 2):
        if not row:
            continue
        try:
            times[int(row[0]) - 1] = datetime.fromisoformat(row[1])
        except (IndexError, ValueError) as error:
            raise InputError(f"{path}, line {number}: not a frame and its time") from error
    return times
