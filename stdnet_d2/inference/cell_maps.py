"""From STDnetDense's output maps to boxes. Every runtime shares this step."""

import cv2
import numpy as np

from ..jit import jit
from ..linking.detections import FrameDetections

STRIDE = 4  # pixels a cell
BOX_UNIT = 8.0  # px: the side of a box whose log size is 0
BOX_MAPS = 5  # the score's logit, the centre's offset in cells, and the log size; then classes
_MAX_LOG_SIZE, _MAX_OFFSET = 5.0, 256.0
_OVERLAP = 0.3  # the IoU from which two boxes are of one object,
_LEAST_SIDE = 9.0  # once grown to this: a shift of two pixels parts smaller boxes altogether
_CROWD = 400  # boxes from which comparing all pairs takes longer than a grid
_GRID = 16  # px


def detections_in(maps: np.ndarray, size: tuple[int, int], threshold: float) -> FrameDetections:
    """The boxes in one frame's (5 + classes, H, W) maps, best first. `size` is (width, height)."""
    logits = maps[0, : -(-size[1] // STRIDE), : -(-size[0] // STRIDE)]
    least = np.clip(threshold, 1e-3, 1 - 1e-6)
    chosen = np.flatnonzero(logits > np.float32(np.log(least / (1 - least))))
    rows, columns = np.divmod(chosen, logits.shape[1])
    return boxes_of_cells(maps[:, rows, columns].T, np.c_[columns, rows], size)


def boxes_of_cells(values: np.ndarray, cells: np.ndarray, size: tuple[int, int]) -> FrameDetections:
    """One box an object, from the (K, 5 + classes) values of (K, 2) cells, given as x and y."""
    scores = 1 / (1 + np.exp(-values[:, 0]))
    centres = (cells + 0.5 + values[:, 1:3].clip(-_MAX_OFFSET, _MAX_OFFSET)) * STRIDE
    sides = BOX_UNIT * np.exp(values[:, 3:BOX_MAPS].clip(-_MAX_LOG_SIZE, _MAX_LOG_SIZE))
    grown = np.maximum(sides, _LEAST_SIDE)
    best = _suppress(centres, grown, scores)
    boxes = np.c_[centres - sides / 2, centres + sides / 2][best].clip(0, size * 2)
    on_frame = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    best, boxes = best[on_frame], boxes[on_frame].astype(np.float32)
    named = values.shape[1] > BOX_MAPS
    classes = values[best, BOX_MAPS:].argmax(axis=1) if named else np.zeros_like(best)
    return FrameDetections(boxes, scores[best], classes)


def _suppress(centres: np.ndarray, sides: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The indices of the boxes that no better one overlaps, best first."""
    if len(scores) < _CROWD:
        boxes = np.hstack([centres - sides / 2, sides])
        return np.array(cv2.dnn.NMSBoxes(boxes, scores, 0, _OVERLAP), int)
    order = np.argsort(-scores, kind="stable")
    shifted = centres[order] - centres.min(axis=0)
    return order[_survivors(shifted.astype(float), sides[order].astype(float))]


@jit
def _survivors(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Greedy NMS of boxes that come best first, each compared with its neighbours alone."""
    cells = (centres / _GRID).astype(np.int64)
    latest = np.full((cells[:, 1].max() + 1, cells[:, 0].max() + 1), -1)  # kept box of each cell
    earlier, kept = np.full(len(cells), -1), np.ones(len(cells), np.bool_)
    for i in range(len(cells)):
        (x, y), (width, height), (column, row) = centres[i], sides[i], cells[i]
        # A box that overlaps this one so much cannot be over 1 / _OVERLAP times as large.
        reach = int(max(width, height) * (1 + 1 / _OVERLAP) / 2 / _GRID) + 1
        for near in latest[max(row - reach, 0) : row + reach + 1]:
            for j in near[max(column - reach, 0) : column + reach + 1]:
                while j >= 0 and kept[i]:
                    (x2, y2), (width2, height2) = centres[j], sides[j]
                    across = min((width + width2) / 2 - abs(x - x2), width, width2)
                    down = min((height + height2) / 2 - abs(y - y2), height, height2)
                    common = max(across, 0) * max(down, 0)
                    kept[i] = common <= _OVERLAP * (width * height + width2 * height2 - common)
                    j = earlier[j]
        if kept[i]:
            earlier[i], latest[row, column] = latest[row, column], i
    return kept
