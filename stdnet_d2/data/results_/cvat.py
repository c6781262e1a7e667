"""Detections as CVAT 1.1 tracks."""

import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, groupby, pairwise
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

from ...errors import InputError
from ...files import atomic_path
from ...structures import ANY_CLASS, SAVED_DECIMALS, AddBoxes, BoxTable, Video
from .cvat import NO_CLASS
from .named_boxes import class_name

_TABLE = "CREATE TABLE boxes (track, class, frame, x1, y1, x2, y2, score)"
# A box without a track is a track of its own, numbered after the others.
_BY_TRACK = """
    SELECT CASE WHEN track < 0 THEN :last - track ELSE track END AS id,
        class, frame, x1, y1, x2, y2, score
    FROM boxes ORDER BY id, class, frame
"""


@contextmanager
def result_writer(path: Path, video: Video, classes: Sequence[str]) -> Iterator[AddBoxes]:
    """Boxes come by frame and the file lists them by track, so SQLite sorts them on disk."""
    for text in (video.name, *classes):
        if re.search("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", text):
            raise InputError(f"the name {text!r} holds a character that XML cannot store")
    loose = 0

    def add(boxes: BoxTable) -> None:
        nonlocal loose
        track, untracked = boxes.track.copy(), boxes.track < 0
        track[untracked] = -loose - untracked.cumsum()[untracked]
        loose += int(untracked.sum())
        columns = (
            track,
            boxes.class_id,
            boxes.frame,
            *boxes.xyxy.round(SAVED_DECIMALS).T,
            boxes.score,
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        store.executemany("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    try:
        with closing(sqlite3.connect("")) as store:  # a temporary file, gone even after a crash
            store.execute(_TABLE)
            yield add
            with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
                file.writelines(_document(store, video, classes))
    except sqlite3.OperationalError as error:
        raise OSError(f"{path}: cannot sort the boxes in the temporary folder: {error}") from error


def _document(store: sqlite3.Connection, video: Video, classes: Sequence[str]) -> Iterator[str]:
    extremes = "SELECT min(class), max(class), max(track) FROM boxes"
    lowest, highest, last_track = store.execute(extremes).fetchone()
    count = max(len(classes), 0 if highest is None else highest + 1)
    names = {class_id: class_name(classes, class_id) for class_id in range(count)}
    if lowest == ANY_CLASS:
        names[ANY_CLASS] = NO_CLASS
    yield (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
        f"<meta><task><name>{escape(video.name)}</name><mode>interpolation</mode>\n<labels>\n"
    )
    for name in names.values():
        yield (
            f"<label><name>{escape(name)}</name><attributes><attribute><name>score</name><mutable>"
            "True</mutable><input_type>text</input_type></attribute></attributes></label>\n"
        )
    yield "</labels></task></meta>\n"
    if last_track is not None:
        last_frame = _last_frame(video)
        quoted = {class_id: quoteattr(name) for class_id, name in names.items()}
        rows = store.execute(_BY_TRACK, {"last": max(last_track, -1)})
        for (track, class_id), boxes in groupby(rows, lambda row: row[:2]):
            yield f'<track id="{track}" label={quoted[class_id]} source="auto">\n'
            yield from _keyframes(boxes, last_frame)
            yield "</track>\n"
    yield "</annotations>\n"


def _last_frame(video: Video) -> float:
    with suppress(InputError):  # what was found in a damaged video is still written
        if video.frames and video.frames.indices:
            return video.frames.indices[-1]
    return math.inf


def _keyframes(rows: Iterable[tuple], last_frame: float) -> Iterator[str]:
    """Every box is a keyframe, and each run is closed, or CVAT would fill in the gaps."""
    end = (None, None, math.inf)
    for (_, _, frame, left, top, right, bottom, score), following in pairwise(chain(rows, [end])):
        shape = (
            f'xtl="{left:.10g}" ytl="{top:.10g}" xbr="{right:.10g}" ybr="{bottom:.10g}" '
            f'occluded="0" keyframe="1"><attribute name="score">{score:.9g}</attribute></box>\n'
        )
        yield f'<box frame="{frame}" outside="0" {shape}'
        if following[2] > frame + 1 and frame < last_frame:  # CVAT refuses frames past the end
            yield f'<box frame="{frame + 1}" outside="1" {shape}'
