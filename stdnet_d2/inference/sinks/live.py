"""Live video to timed files, which can be read as they grow and outlast a kill or a power cut."""

import logging
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from threading import Event, Thread

import numpy as np

from ...data.results import RESULT_SUFFIXES, note_path
from ...errors import InputError
from ...files import GrowingFile, sync
from ...limits import MAX_FRAME
from ...names import numbered
from ...structures import BoxTable, Video
from ...threads import trailing
from ...video.live import Arrival, LiveSource
from ...video.video_writer import growing_video_writer
from ..pipeline import Pipeline
from ..records import FrameResult
from .results import MOVIE_SUFFIX, Job, ResultFile

TIMES_SUFFIX = ".times"
_SYNC_SECONDS = 0.5
_WARM_UP_SIZE = 320, 256
_RESERVE_BYTES = 256 << 20  # or a twentieth of a small disk: rendering leaves it to the results
logger = logging.getLogger(__name__)


def warm_up(pipeline: Pipeline) -> None:
    """Compiled code loads at its first use. Cameras that were already sending would lose frames."""
    width, height = pipeline.settings.trained_frame_size or _WARM_UP_SIZE
    blocks = np.random.default_rng(0).integers(0, 128, (height // 8 + 1, width // 8 + 3), np.uint8)
    ground = blocks.repeat(8, 0).repeat(8, 1)
    frames = [np.dstack([ground[:height, 2 * step :][:, :width]] * 3) for step in range(4)]
    for step, image in enumerate(frames):  # the camera pans, and an object moves
        image[height // 2 :, width // 2 + 3 * step :][:6, :6] = 255
    deque(pipeline.run(enumerate(frames), live=True, fps=30), maxlen=0)


def save_live(
    job: Job, source: LiveSource, name: str, roll_over: float, say: Callable[[str], None]
) -> None:
    """Detect until the source ends, and start new files every `roll_over` seconds."""
    frames = source.read()
    if (first := next(frames, None)) is None:  # only now is the rate known
        return
    fps, faults = job.fps or source.fps, list[str]()
    start = previous = None
    results = job.pipeline.run(
        chain([first], frames), live=True, fps=fps, keep_images=job.render, name=name
    )
    with closing(frames), ExitStack() as files:
        for result in results:
            now = source.latest
            if (
                start is None
                or now.wall_time - start.wall_time >= roll_over
                or now.number - start.number >= MAX_FRAME
            ):
                files.close()
                start, part = now, _claim(job.folder, name, now)
                add = files.enter_context(_results(job, part, result.size, fps, say))
                if job.render:
                    draw = files.enter_context(_movie(job, part, source, result.size, fps, faults))
            index = now.number - start.number
            add(_renumbered(result, index), _times_row(index, now, previous))
            if job.render:
                draw(result, index / fps if job.fps else now.seconds - start.seconds)
            previous = now
    if faults:
        raise InputError(faults[0])


def _claim(folder: Path, name: str, start: Arrival) -> Path:
    """A timed name, without suffix. Whoever creates its file of times has it."""
    folder.mkdir(parents=True, exist_ok=True)
    suffixes = {MOVIE_SUFFIX, *RESULT_SUFFIXES.values()}
    names = numbered(f"{name}_{datetime.fromtimestamp(start.wall_time):%Y%m%d-%H%M%S}")
    while True:
        part = folder / next(names)
        if not any(os.path.lexists(f"{part}{suffix}") for suffix in suffixes):
            with suppress(FileExistsError):
                Path(f"{part}{TIMES_SUFFIX}").touch(exist_ok=False)
                return part


def _renumbered(result: FrameResult, index: int) -> FrameResult:
    boxes = replace(result.boxes, frame=result.boxes.frame * 0 + index)
    return result._replace(index=index, boxes=boxes)


def _times_row(index: int, now: Arrival, previous: Arrival | None) -> str:
    note = ""
    if previous and now.drops > previous.drops:
        note = f"gap of {now.wall_time - previous.wall_time:.1f} s: the connection was lost"
    elif previous and (skipped := now.number - previous.number - 1):
        note = f"gap of {skipped} frames: detection fell behind"
    time = datetime.fromtimestamp(now.wall_time).astimezone().isoformat(timespec="milliseconds")
    return f"{index + 1},{time},{note}\n"


@contextmanager
def _results(
    job: Job, part: Path, size: tuple[int, int], fps: float, say: Callable[[str], None]
) -> Iterator[Callable[[FrameResult, str], None]]:
    file, path = ResultFile(job), Path(f"{part}{job.suffix}")

    def add(result: FrameResult, times_row: str) -> None:
        file.add(result)
        times.append(times_row)

    try:
        with (
            _syncing(part),
            closing(GrowingFile(f"{part}{TIMES_SUFFIX}", "frame,time,note\n")) as times,
            file.open(part.parent, Video(part.name, BoxTable.of(), None, size), fps),
        ):
            say(f"{part.name}: writing {path}")
            yield add
    finally:
        say(f"{part.name}: {file} -> {path}")


@contextmanager
def _movie(
    job: Job, part: Path, source: LiveSource, size: tuple[int, int], fps: float, faults: list[str]
) -> Iterator[Callable[[FrameResult, float], None]]:
    """A fault ends this file, and is noted in `faults`. Detection goes on."""
    from ...reports.drawing import Painter, drawn_size

    paint, path = Painter(job.pipeline.classes), Path(f"{part}{MOVIE_SUFFIX}")
    writer, failed = ExitStack(), Event()

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not failed.is_set():
                failed.set()
                faults.append(f"{path}: rendering stopped: {error}")
                logger.warning("%s", faults[-1])

    def draw(result: FrameResult, seconds: float) -> None:
        if result.image is None or failed.is_set():
            return
        with noting():
            disk = shutil.disk_usage(part.parent)
            if disk.free < min(_RESERVE_BYTES, disk.total / 20):
                raise OSError("the disk is nearly full, and the rest is kept for results")
            write(paint(result.image, job.believed(result.boxes)), seconds)

    with noting():
        write = writer.enter_context(
            growing_video_writer(path, drawn_size(size), fps, source.pixel_aspect)
        )
    try:
        with trailing(draw) as submit:
            yield submit
    finally:
        with noting():
            writer.close()


@contextmanager
def _syncing(part: Path) -> Iterator[None]:
    """Push this part's files to the disk itself twice a second, without holding up detection."""
    outputs = [Path(f"{part}{s}") for s in {TIMES_SUFFIX, MOVIE_SUFFIX, *RESULT_SUFFIXES.values()}]
    done, synced = Event(), set[str]()

    def sync_all() -> None:
        frames = set(os.listdir(part)) - synced if part.is_dir() else set()  # YOLO's files
        for path in *outputs, *map(note_path, outputs), *(part / name for name in frames):
            with suppress(OSError):  # most do not exist, and writing will name any other fault
                sync(path)
        synced.update(frames)

    def keep_syncing() -> None:
        while not done.wait(_SYNC_SECONDS):
            sync_all()

    (thread := Thread(target=keep_syncing, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        sync_all()
