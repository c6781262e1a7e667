"""Saving detections in any of the result formats."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...files import DISK_FULL, sync
from ...structures import ANY_OBJECT, AddBoxes, BoxTable, Video
from . import coco, cvat, rows, yolo
from .notes import Note, note_path, note_writer

# Each format's output is the video's name and this; YOLO's is a folder.
RESULT_SUFFIXES = {
    "mot": ".txt",
    "motchallenge": ".txt",
    "coco": ".json",
    "visdrone": ".txt",
    "uavdt": ".txt",
    "cvat": ".xml",
    "yolo": "",
}
RESULT_FORMATS = tuple(RESULT_SUFFIXES)


def write_results(
    folder: Path,
    video: Video,
    classes: Sequence[str],
    format: str = "mot",
    category_ids: Sequence[int] | None = None,
    *,
    fps: float | None = None,
    linked: bool = False,
    note: Note | None = None,
) -> Path:
    """Save `video.labels` as detections, in one step, and return the path written.

    `note` is that of the results which these were made from. Its frame sizes are passed on.
    """
    with result_writer(folder, video, classes, format, category_ids, fps=fps, linked=linked) as add:
        if note and note.resized:
            for frame, own in video.labels.rows_by_frame():
                add(video.labels[own], note.size_at(frame))
        else:
            add(video.labels)
    return folder / (video.name + RESULT_SUFFIXES[format])


@contextmanager
def result_writer(
    folder: Path,
    video: Video,
    classes: Sequence[str],
    format: str = "mot",
    category_ids: Sequence[int] | None = None,
    *,
    fps: float | None = None,
    linked: bool = False,
    live: bool = False,
    threshold: float | None = None,
) -> Iterator[AddBoxes]:
    """Yield a function that saves the detections of the next frames, keeping none in memory.

    The output appears when the block ends without an error. `video.labels` is not used.

    Args:
        category_ids: COCO's id of each class; without it they count from 1.
        fps: recorded beside the result, for linking and for times.
        threshold: the score from which the detector is believed, recorded for linking.
        linked: the boxes come from a tracker. `cvat` then leaves out those without a track, even
            if no box has one.
        live: write in place, so that the output is valid after each call and outlasts an error.
            Only `cvat`, which lists boxes by track, still waits for the end of the block.
    """
    if format not in RESULT_FORMATS:
        raise InputError(f"no result format {format!r}; choose from {', '.join(RESULT_FORMATS)}")
    if video.name in ("", "..") or "\0" in video.name or Path(video.name).name != video.name:
        raise InputError(f"{video.name!r} cannot be the name of a result file")
    target = folder / (video.name + RESULT_SUFFIXES[format])
    size = _known_size(video)
    if format == "yolo":
        yolo.require_writable(target, size)
    folder.mkdir(parents=True, exist_ok=True)
    with _in_place(target) if live else _staged(target) as path:
        names = (ANY_OBJECT,) if format in rows.CLASSLESS_FORMATS else tuple(classes)
        if format == "coco":
            writer = coco.writer(path, video, classes, category_ids)
        elif format == "cvat":
            writer = cvat.writer(path, video, classes, size, linked)
        elif format == "yolo":
            writer = yolo.writer(path, video)
        else:
            writer = rows.writer(path, format)
        with note_writer(path, Note(names, size, fps, threshold)) as note_size, writer as add:

            def add_checked(boxes: BoxTable, size: tuple[int, int] | None = None) -> None:
                if not (np.isfinite(boxes.xywh).all() and np.isfinite(boxes.score).all()):
                    raise InputError(f"{video.name}: some detections have no finite box or score")
                if len(boxes):
                    if size:
                        note_size(int(boxes.frame.min()), size)
                    add(boxes.best_first(), size)

            yield add_checked


def _known_size(video: Video) -> tuple[int, int] | None:
    try:
        return video.size
    except InputError:  # results are worth saving even if their footage no longer opens
        return None


@contextmanager
def _in_place(target: Path) -> Iterator[Path]:
    if target.is_dir() and yolo.is_result_folder(target):
        shutil.rmtree(target)
    yield target


@contextmanager
def _staged(target: Path) -> Iterator[Path]:
    """A scratch path. It and its note take the target's place if the block ends without error."""
    with tempfile.TemporaryDirectory(prefix=".partial", dir=target.parent) as scratch:
        (new := Path(scratch, "new")).mkdir()
        try:
            yield (path := new / target.name)
        except OSError as error:
            if error.errno in DISK_FULL:
                error.filename = str(target)
            raise
        if path.is_file():
            sync(path)  # or a power cut could leave the new name on an empty file
        elif target.exists():
            target.rename(Path(scratch, "old"))
        path.replace(target)
        note_path(path).replace(note_path(target))
