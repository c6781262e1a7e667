"""Results as CVAT 1.1 tracks of few keyframes, ready to be corrected there."""

import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from ...errors import InputError
from ...files import atomic_path
from ...structures import ANY_CLASS, SAVED_DECIMALS, AddBoxes, BoxTable, Results, Video
from ..class_names import class_name
from ..formats import cvat
from ..keyframes import Keyframe, thinned
from ..parsing.xml_tree import read_xml

NO_CLASS = "(no class)"
_TABLE = "CREATE TABLE boxes (track, class, frame, x1, y1, x2, y2, score)"
_TRACKS = "SELECT * FROM boxes WHERE track >= 0 ORDER BY track, class, frame"
_EACH_BOX_A_TRACK = "SELECT rowid - 1, class, frame, x1, y1, x2, y2, score FROM boxes"


def read(path: Path) -> Results:
    names: dict[str, int] = {}
    root = read_xml(path)
    videos = cvat.read_videos([(path, root)], names)
    if root.findtext("meta/task/name", "").strip() == path.stem and root.find("image") is None:
        videos = (replace(videos[0], name=path.stem),)  # as we write it, whatever it is called
    classes = [name for name in names if name != NO_CLASS]
    ids = np.array([ANY_CLASS if name == NO_CLASS else classes.index(name) for name in names], int)
    # The file is ordered by track, so the order within a frame has to be restored.
    tables = {
        v.name: replace(v.labels, class_id=ids[v.labels.class_id]).best_first() for v in videos
    }
    return Results(tables, classes)


@contextmanager
def writer(
    path: Path, video: Video, classes: Sequence[str], size: tuple[int, int] | None, linked: bool
) -> Iterator[AddBoxes]:
    """Boxes come by frame and the file lists them by track, so SQLite sorts them on disk."""
    for text in (video.name, *classes):
        if re.search("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]", text):
            raise InputError(f"the name {text!r} holds a character that XML cannot store")

    def add(boxes: BoxTable, size: tuple[int, int] | None = None) -> None:
        nonlocal linked
        if linked := linked or bool((boxes.track >= 0).any()):
            boxes = boxes[boxes.track >= 0]
        corners = boxes.xyxy.round(SAVED_DECIMALS).T
        columns = (boxes.track, boxes.class_id, boxes.frame, *corners, boxes.score)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        store.executemany("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    try:
        with closing(sqlite3.connect("")) as store:  # a temporary file, gone even after a crash
            store.execute(_TABLE)
            try:
                yield add
            finally:
                with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8") as file:
                    file.writelines(_document(store, video, classes, size, linked))
    except sqlite3.OperationalError as error:
        raise OSError(f"{path}: cannot sort the boxes in the temporary folder: {error}") from error


def _document(
    store: sqlite3.Connection,
    video: Video,
    classes: Sequence[str],
    size: tuple[int, int] | None,
    linked: bool,
) -> Iterator[str]:
    extremes = "SELECT min(class), coalesce(max(class), -1) FROM boxes"
    lowest, highest = store.execute(extremes).fetchone()
    names = {i: class_name(classes, i) for i in range(max(len(classes), highest + 1))}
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
    width, height = size or (0, 0)  # Datumaro needs the element, even where the size is unknown
    yield (
        f"</labels>\n<original_size><width>{width}</width><height>{height}</height></original_size>"
        "</task></meta>\n"
    )
    last_frame = _last_frame(video)
    rows = store.execute(_TRACKS if linked else _EACH_BOX_A_TRACK)
    for (track, class_id), own in groupby(rows, lambda row: row[:2]):
        yield f'<track id="{track}" label={quoteattr(names[class_id])} source="auto">\n'
        yield from _keyframes((Keyframe(row[2], row[3:7], row[7]) for row in own), last_frame)
        yield "</track>\n"
    yield "</annotations>\n"


def _last_frame(video: Video) -> float:
    with suppress(InputError):  # what was found in a damaged video is still written
        if video.frames and video.frames.indices:
            return video.frames.indices[-1]
    return math.inf


def _keyframes(boxes: Iterable[Keyframe], last_frame: float) -> Iterator[str]:
    """Each run of consecutive frames is closed, or CVAT would fill in the gaps between runs."""
    for _, run in groupby(enumerate(boxes), lambda item: item[1].frame - item[0]):
        for keyframe in thinned(box for _, box in run):
            yield _box(keyframe)
        if keyframe.frame < last_frame:  # CVAT refuses frames past the end
            yield _box(keyframe._replace(frame=keyframe.frame + 1, visible=False))


def _box(keyframe: Keyframe) -> str:
    left, top, right, bottom = keyframe.box
    return (
        f'<box frame="{keyframe.frame}" outside="{int(not keyframe.visible)}" xtl="{left:.10g}" '
        f'ytl="{top:.10g}" xbr="{right:.10g}" ybr="{bottom:.10g}" occluded="0" keyframe="1">'
        f'<attribute name="score">{keyframe.score:.9g}</attribute></box>\n'
    )
