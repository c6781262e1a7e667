"""What the page's script needs to show every mistake, with crops of as many as a page can hold."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...boxes import centres
from ...structures import ANY_OBJECT, BoxTable
from ..pictures import crop, data_uri, frames_at, window_on
from .analysis import Analysis
from .mistakes import Mistakes

MOST_CROPS = 1000  # of each kind
LEAST_WINDOW, LARGEST_CROP = 48, 128  # px
MOST_OUTLINES = 12


def gallery(analysis: Analysis, kinds: Mapping[str, Mistakes]) -> tuple[dict[str, Any], list[str]]:
    """The script's data, and why some mistakes have no crop.

    A mistake is [video, frame from 1, words, box], and then [window, labels, detections, picture]
    where its surroundings are shown.
    """
    pool = analysis.pool
    labels = _ByFrame(pool.labels[~pool.labels.ignore])
    is_shown = (pool.detections.score >= analysis.threshold) | (pool.detections.track >= 0)
    found, listed = _ByFrame(pool.detections[is_shown]), {}
    wanted: dict[int, dict[int, list]] = defaultdict(lambda: defaultdict(list))  # by video, frame
    for name, mistakes in kinds.items():
        boxes, videos = mistakes.boxes, pool.video_of(mistakes.boxes.frame)
        frames = boxes.frame - pool.first_frames[videos]
        words = _words(name, mistakes, [*pool.dataset.classes, ANY_OBJECT])
        columns = videos.tolist(), (frames + 1).tolist(), words, boxes.xywh.round(1).tolist()
        listed[name] = rows = [list(row) for row in zip(*columns, strict=True)]
        for i, row in enumerate(rows[:MOST_CROPS]):
            window = window_on(boxes.xywh[i], LEAST_WINDOW)
            row += [window, *(side.near(boxes.frame[i], window) for side in (labels, found))]
            wanted[videos[i]][frames[i]].append(row)

    faults = dict[str, None]()
    for number, rows_of in wanted.items():
        if (source := pool.dataset.videos[number].frames) is None:
            faults["the dataset has labels but no frames on disk"] = None
            continue
        for frame, image in frames_at(source, rows_of, faults):
            for row in rows_of[frame]:
                row.append(data_uri(crop(image, row[4], min(row[4][2], LARGEST_CROP))))
    return {"videos": [video.name for video in pool.dataset.videos], "kinds": listed}, list(faults)


def _words(kind: str, mistakes: Mistakes, classes: list[str]) -> list[str]:
    boxes, others = mistakes.boxes, mistakes.others.tolist()
    names = [classes[class_id] for class_id in boxes.class_id.tolist()]
    if kind == "missed":
        return names
    if kind == "id switch":
        return [f"#{old} becomes #{new}" for old, new in zip(others, boxes.track, strict=True)]
    return [
        f"{name} {score:.2f}" + (f", labelled {classes[other]}" if other >= 0 else "")
        for name, score, other in zip(names, boxes.score.tolist(), others, strict=True)
    ]


class _ByFrame:
    def __init__(self, boxes: BoxTable) -> None:
        order = np.argsort(boxes.frame, kind="stable")
        self._frames, self._xywh = boxes.frame[order], boxes.xywh[order]

    def near(self, frame: int, window: tuple[int, int, int]) -> list[list[float]]:
        left, top, side = window
        xywh = self._xywh[slice(*self._frames.searchsorted([frame, frame + 1]))]
        offset = abs(centres(xywh) - [left + side / 2, top + side / 2])
        visible = np.flatnonzero((offset < (side + xywh[:, 2:]) / 2).all(axis=1))
        nearest = visible[offset[visible].sum(axis=1).argsort()[:MOST_OUTLINES]]
        return xywh[nearest].round(1).tolist()
