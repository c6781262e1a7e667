"""One video's result file, and the choices that all sinks share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...data.results import RESULT_SUFFIXES, note_path, result_writer
from ...structures import AddBoxes, BoxTable, Video
from ..pipeline import Pipeline
from ..records import FrameResult

MOVIE_SUFFIX = ".mp4"
ROWS_SUFFIX = RESULT_SUFFIXES["mot"]


@dataclass(frozen=True)
class Job:
    """What to run on each input, and what to keep of it."""

    pipeline: Pipeline
    folder: Path
    format: str = "mot"
    render: bool = False
    min_score: float | None = None
    fps: float | None = None  # in place of the footage's own

    @property
    def suffix(self) -> str:
        return RESULT_SUFFIXES[self.format]

    def saved(self, boxes: BoxTable) -> BoxTable:
        if self.format in ("cvat", "motchallenge"):  # these hold objects, not candidates
            return self.believed(boxes)
        return boxes[boxes.score >= self.min_score] if self.min_score else boxes

    def believed(self, boxes: BoxTable, is_still: bool = False) -> BoxTable:
        """Those of confirmed tracks, or where there are no tracks, those that score well."""
        if self.pipeline.settings.gives_tracks and not is_still:
            return boxes[(boxes.track >= 0) & (boxes.score >= (self.min_score or 0))]
        least = self.pipeline.threshold if self.min_score is None else self.min_score
        return boxes[boxes.score >= least]


@dataclass
class ResultFile:
    """It is valid after each frame, and stays when the disk fills or the process dies."""

    job: Job
    frames: int = 0
    boxes: int = 0
    _tracks: set[int] = field(default_factory=set)
    _writers: list[AddBoxes] = field(default_factory=list)

    @contextmanager
    def open(self, folder: Path, video: Video, fps: float) -> Iterator[None]:
        # CVAT's XML is ordered by track, and can only be written at the end. Rows stand in for it.
        stand_in = ["mot"] * (self.job.format == "cvat")
        classes, linked = self.job.pipeline.classes, self.job.pipeline.settings.gives_tracks
        try:
            with ExitStack() as stack:
                for format in *stand_in, self.job.format:
                    writer = result_writer(
                        *(folder, video, classes, format),
                        fps=fps,
                        linked=linked,
                        live=True,
                        threshold=self.job.pipeline.threshold,
                    )
                    self._writers.append(stack.enter_context(writer))
                yield
        finally:
            if stand_in and (folder / (video.name + self.job.suffix)).exists():
                rows = folder / (video.name + ROWS_SUFFIX)
                rows.unlink(missing_ok=True)
                note_path(rows).unlink(missing_ok=True)

    def add(self, result: FrameResult) -> None:
        boxes = self.job.saved(result.boxes)
        for add in self._writers:
            add(boxes, result.size)
        self._tracks.update(boxes.track[boxes.track >= 0].tolist())
        self.frames, self.boxes = self.frames + 1, self.boxes + len(boxes)

    def __str__(self) -> str:
        boxes, frames = "es" * (self.boxes != 1), "s" * (self.frames != 1)
        found = f"{self.boxes} box{boxes} in {self.frames} frame{frames}"
        if self.frames < 2 or not self.job.pipeline.settings.gives_tracks:
            return found
        return f"{len(self._tracks)} track{'s' * (len(self._tracks) != 1)}, {found}"
