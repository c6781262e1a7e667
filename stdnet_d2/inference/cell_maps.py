"""From STDnetDense's output maps to boxes. Every runtime shares this step."""

from typing import Any

import numpy as np

from ..jit import inner, kernel
from ..linking.detections import FrameDetections

STRIDE = 4  # pixels a cell
BOX_UNIT = 8.0  # px: the side of a box whose log size is 0
BOX_MAPS = 5  # the score's logit, the centre's offset in cells, and the log size; then classes
_MAX_LOG_SIZE, _MAX_OFFSET = 5.0, 256.0
_OVERLAP = 0.3  # the IoU from which two boxes are of one object,
_LEAST_SIDE = 9.0  # once grown to this: a shift of two pixels parts smaller boxes altogether
_CONCENTRIC = 0.25  # of the larger box's side: centres that are nearer are of one object too
_CROWD = 100  # boxes from which comparing all pairs takes longer than a grid
_GRID = 16  # px


def detections_in(maps: np.ndarray, size: tuple[int, int], threshold: float) -> FrameDetections:
    """The boxes in one frame's (5 + classes, H, W) maps, best first. `size` is (width, height)."""
    logits = maps[0, : -(-size[1] // STRIDE), : -(-size[0] // STRIDE)]
    least = np.clip(threshold, 1e-3, 1 - 1e-6)
    chosen = np.flatnonzero(logits > np.float32(np.log(least / (1 - least))))
    rows, columns = np.divmod(chosen, logits.shape[1])
    return boxes_of_cells(maps[:, rows, columns].T, np.column_stack([columns, rows]), size)


def boxes_of_cells(values: np.ndarray, cells: np.ndarray, size: tuple[int, int]) -> FrameDetections:
    """One box an object, from the (K, 5 + classes) values of (K, 2) cells, given as x and y."""
    scores = 1 / (1 + np.exp(-values[:, 0]))
    centres = (cells + 0.5 + values[:, 1:3].clip(-_MAX_OFFSET, _MAX_OFFSET)) * STRIDE
    sides = BOX_UNIT * np.exp(values[:, 3:BOX_MAPS].clip(-_MAX_LOG_SIZE, _MAX_LOG_SIZE))
    grown = np.maximum(sides, _LEAST_SIDE)
    best = _suppress(centres, grown, scores)
    centres, halves = centres[best], sides[best] / 2
    boxes = np.hstack([centres - halves, centres + halves]).clip(0, size * 2)
    on_frame = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    best, boxes = best[on_frame], boxes[on_frame].astype(np.float32)
    named = values.shape[1] > BOX_MAPS
    classes = values[best, BOX_MAPS:].argmax(axis=1) if named else np.zeros_like(best)
    return FrameDetections(boxes, scores[best], classes)


def _of_one_object(a: Any, b: Any) -> Any:
    """Whether two boxes overlap much, or share a centre. Each is x, y, width and height."""
    apart_x, apart_y = np.abs(a[0] - b[0]), np.abs(a[1] - b[1])
    narrow, wide = np.minimum(a[2], b[2]), np.maximum(a[2], b[2])
    low, tall = np.minimum(a[3], b[3]), np.maximum(a[3], b[3])
    across = np.minimum(np.maximum((narrow + wide) / 2 - apart_x, 0), narrow)
    common = across * np.minimum(np.maximum((low + tall) / 2 - apart_y, 0), low)
    overlap = common > _OVERLAP * (a[2] * a[3] + b[2] * b[3] - common)
    level_x = apart_x < np.minimum(_CONCENTRIC * wide, narrow)
    return overlap | (level_x & (apart_y < np.minimum(_CONCENTRIC * tall, low)))


_compiled_of_one_object = inner(_of_one_object)


def _suppress(centres: np.ndarray, sides: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The indices of the boxes that are of no better one's object, best first."""
    order = np.argsort(-scores, kind="stable")
    boxes = np.hstack([centres, sides])[order].astype(float)
    if len(boxes) >= _CROWD:
        columns, rows = (((axis - axis.min()) / _GRID).astype(np.int64) for axis in boxes.T[:2])
        latest = np.full((rows.max() + 1, columns.max() + 1), -1, np.int32)
        earlier, kept = np.empty(len(boxes), np.int32), np.empty(len(boxes), bool)
        _mark_survivors(boxes, columns, rows, latest, earlier, kept)
        return order[kept]
    later = np.triu(_of_one_object(boxes.T[:, :, None], boxes.T[:, None]), 1)
    dropped = np.zeros(len(boxes), bool)
    for i in np.flatnonzero(later.any(axis=1)):
        if not dropped[i]:
            dropped |= later[i]
    return order[~dropped]


@kernel
def _mark_survivors(
    boxes: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    latest: np.ndarray,
    earlier: np.ndarray,
    kept: np.ndarray,
) -> None:
    """The same for boxes that come best first, each compared with its neighbours alone.

    `latest` is the last box kept in each cell of the grid, and `earlier` the one before each box.
    """
    for i in range(len(boxes)):
        column, row = columns[i], rows[i]
        kept[i] = not _has_twin(i, boxes, column, row, latest, earlier)
        if kept[i]:
            earlier[i], latest[row, column] = latest[row, column], i


@inner
def _has_twin(
    i: int, boxes: np.ndarray, column: int, row: int, latest: np.ndarray, earlier: np.ndarray
) -> bool:
    """Most boxes have one close by, so the search widens step by step."""
    # A box that overlaps this one so much cannot be over 1 / _OVERLAP times as large.
    reach = int(max(boxes[i, 2], boxes[i, 3]) * (1 + 1 / _OVERLAP) / 2 / _GRID) + 1
    radius = 0
    while radius < reach:
        radius = min(2 * radius + 1, reach)
        for y in range(max(row - radius, 0), min(row + radius + 1, latest.shape[0])):
            for x in range(max(column - radius, 0), min(column + radius + 1, latest.shape[1])):
                j = latest[y, x]
                while j >= 0:
                    if _compiled_of_one_object(boxes[i], boxes[j]):
                        return True
                    j = earlier[j]
    return False
