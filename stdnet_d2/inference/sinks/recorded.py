"""Recorded footage to files: the results, and then from a second decoding the rendered video."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from threading import Event
from typing import IO

from ...errors import InputError
from ...limits import MAX_FRAME
from ...structures import BoxTable, Video
from ...threads import read_ahead, trailing
from ...video.frames import FrameSource, ImageFiles, NumberedFrames
from ...video.video_writer import video_writer
from .folder import Outputs
from .results import MOVIE_SUFFIX, ROWS_SUFFIX, Job, ResultFile

_SPOOL_BYTES = 8 << 20  # of boxes to draw; more go to disk


def save_recorded(
    job: Job,
    frames: FrameSource,
    outputs: Outputs,
    recipe: str,
    *,
    live: bool,
    stop: Event,
    say: Callable[[str], None],
) -> None:
    """Detect until the end, a fault or `stop`. What was found is kept in any case.

    `recipe` marks whole outputs, and `live` links from past frames alone.
    """
    file, damage = ResultFile(job), None
    with SpooledTemporaryFile(_SPOOL_BYTES, dir=str(outputs.records)) as to_draw:
        is_whole = False
        try:
            _detect(job, frames, outputs, file, to_draw, live, stop)
            is_whole = not stop.is_set()
        except InputError as error:  # the frames before it are still worth rendering
            damage = error
        finally:
            # An input without one readable frame replaces nothing.
            saved = outputs.publish(recipe if is_whole else None) if file.frames else []
            if saved:
                say(f"{outputs.name}: {file}{', incomplete' * (not is_whole)} -> {saved[0]}")
            elif file.frames:
                say(f"{outputs.name}: incomplete, so the earlier results stay")
        if is_whole and job.format == "cvat":  # rows that a full disk has left in its place
            outputs.discard_unfinished(ROWS_SUFFIX)
        if job.render and saved:
            # A stop that ended detection is no request to skip this; a second Ctrl-C is.
            stop = Event() if stop.is_set() else stop
            _render(job, frames, outputs, to_draw, file.frames, stop)
            outputs.publish(recipe if is_whole and not stop.is_set() else None)
    if damage:
        raise damage


def _detect(
    job: Job,
    frames: FrameSource,
    outputs: Outputs,
    file: ResultFile,
    to_draw: IO[bytes],
    live: bool,
    stop: Event,
) -> None:
    fps = job.fps or frames.fps
    is_still = isinstance(frames, ImageFiles) and len(frames.files) == 1
    numbered = _until(stop, frames)
    numbered = read_ahead(numbered) if live else numbered
    results = job.pipeline.run(numbered, live=live, fps=fps, name=outputs.name)
    if (first := next(results, None)) is None:
        return
    video = Video(outputs.name, BoxTable.of(), frames, first.size)
    with (
        file.open(outputs.workspace, video, fps),
        _progress(chain([first], results), outputs.name, lambda: frames.stated_length) as shown,
    ):
        for result in shown:
            file.add(result)
            if job.render:
                pickle.dump((result.index, job.believed(result.boxes, is_still)), to_draw)


def _until(stop: Event, frames: FrameSource) -> NumberedFrames:
    for index, image in frames.read():
        if stop.is_set():
            return
        if index >= MAX_FRAME:
            raise InputError(f"{frames.path}: past the limit of {MAX_FRAME:,} frames")
        yield index, image


def _render(
    job: Job, frames: FrameSource, outputs: Outputs, to_draw: IO[bytes], count: int, stop: Event
) -> None:
    from ...reports.drawing import Painter, drawn_size

    paint, path = Painter(job.pipeline.classes), outputs.workspace / (outputs.name + MOVIE_SUFFIX)
    size, fps, aspect = drawn_size(frames.size), job.fps or frames.fps, frames.pixel_aspect
    to_draw.seek(0)
    with (
        video_writer(path, size, fps, True, aspect) as write,
        trailing(write, depth=1) as encode,
        _progress(islice(frames.read(), count), path.name, lambda: count) as shown,
    ):
        for _, image in shown:
            index, boxes = pickle.load(to_draw)
            encode(paint(image, boxes), index / fps if job.fps else frames.seconds(index))
            if stop.is_set():
                break


@contextmanager
def _progress[T](
    items: Iterable[T], name: str, length: Callable[[], int | None]
) -> Iterator[Iterable[T]]:
    if not sys.stderr.isatty():
        yield items
        return
    from tqdm import tqdm

    with tqdm(items, name, length(), leave=False, unit=" frames") as bar:
        yield bar
