"""One picture of labelled crops, to see at a glance whether boxes sit on their objects."""

import math

import cv2
import numpy as np

from ..data.label_faults import find_faults
from ..structures import BoxTable, Dataset

COLUMNS, ROWS = 8, 6
TILE = 160  # px
_CAPTION = 32  # px: two lines
_GAP = 4  # px
_BACKGROUND, _TEXT, _BOX = (32, 32, 32), (235, 235, 235), (0, 255, 0)


def contact_sheet(dataset: Dataset) -> np.ndarray | None:
    """A BGR grid, class by class from small to large; None if no box has a frame to show."""
    boxes, owners = _showable(dataset)
    if not len(boxes):
        return None
    chosen = _spread(boxes, COLUMNS * ROWS)
    boxes, owners = boxes[chosen], owners[chosen]
    shape = (math.ceil(len(boxes) / COLUMNS), min(len(boxes), COLUMNS))
    cells = np.full((*shape, TILE + _CAPTION + _GAP, TILE + _GAP, 3), _BACKGROUND, np.uint8)
    for slot, (frame, box) in enumerate(zip(boxes.frame.tolist(), boxes.xywh, strict=True)):
        video, cell = dataset.videos[owners[slot]], cells[divmod(slot, COLUMNS)]
        for _, image in video.frames.read([frame]) if video.frames else ():
            cell[:TILE, :TILE] = _crop(image, box)
        _caption(cell, 0, dataset.classes[boxes.class_id[slot]], f"{box[2]:.0f}x{box[3]:.0f}")
        _caption(cell, 1, video.name, f"#{frame + 1}")
    return np.vstack([np.hstack(list(row)) for row in cells])


def _showable(dataset: Dataset) -> tuple[BoxTable, np.ndarray]:
    """The objects that lie in an existing frame, and the index of each one's video."""
    tables = []
    for video in dataset.videos:
        shown = ~video.labels.ignore & (video.frames is not None)
        if video.frames:
            faults = find_faults(video)
            for kind in ("zero_size", "off_frame", "past_end", "on_missing_frame"):
                shown &= ~faults[kind]
        tables.append(video.labels[shown])
    return BoxTable.concat(tables), np.repeat(np.arange(len(tables)), [len(t) for t in tables])


def _spread(boxes: BoxTable, count: int) -> np.ndarray:
    """Rows that give each class an equal share, evenly spaced over its sizes."""
    classes = np.unique(boxes.class_id)[:count]
    chosen = []
    for class_id in classes:
        rows = np.flatnonzero(boxes.class_id == class_id)
        rows = rows[np.argsort(boxes.area[rows], kind="stable")]
        share = min(count // len(classes), len(rows))
        chosen.append(rows[np.linspace(0, len(rows) - 1, share).round().astype(int)])
    return np.concatenate(chosen)


def _crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The box and its surroundings, unsmoothed, so that single pixels can be told apart."""
    scale = TILE / max(2 * box[2:].max(), 32)
    origin = box[:2] + box[2:] / 2 - TILE / 2 / scale
    shift = (0.5 - origin) * scale - 0.5  # OpenCV maps pixel centres, and boxes run along edges
    transform = np.array([[scale, 0, shift[0]], [0, scale, shift[1]]])
    tile = cv2.warpAffine(
        image, transform, (TILE, TILE), flags=cv2.INTER_NEAREST, borderValue=_BACKGROUND
    )
    near, far = (box[:2] - origin) * scale - 1, (box[:2] + box[2:] - origin) * scale
    return cv2.rectangle(
        tile, near.round().astype(int).tolist(), far.round().astype(int).tolist(), _BOX
    )


def _caption(cell: np.ndarray, line: int, name: str, detail: str) -> None:
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.4
    text = f"{name} {detail}"
    while name and cv2.getTextSize(text, font, scale, 1)[0][0] > TILE:
        name = name[-40:][1:]  # names mostly differ at the end
        text = f"..{name} {detail}"
    cv2.putText(cell, text, (2, TILE + 13 + 14 * line), font, scale, _TEXT, 1, cv2.LINE_AA)
