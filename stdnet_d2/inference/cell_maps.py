"""From STDnetDense's output maps to boxes. Every runtime shares this step."""

import cv2
import numpy as np

from ..linking.detections import FrameDetections

STRIDE = 4  # pixels a cell
BOX_UNIT = 8.0  # px: the side of a box whose log size is 0
BOX_MAPS = 5  # the score's logit, the centre's offset in cells, and the log size; then classes
_MAX_LOG_SIZE = 5.0
_OVERLAP = 0.3  # the IoU from which two boxes are of one object,
_LEAST_SIDE = 9.0  # once grown to this: a shift of two pixels parts smaller boxes altogether


def detections_in(maps: np.ndarray, size: tuple[int, int], threshold: float) -> FrameDetections:
    """The boxes in one frame's (5 + classes, H, W) maps, best first. `size` is (width, height)."""
    logits = maps[0, : -(-size[1] // STRIDE), : -(-size[0] // STRIDE)]
    least = np.clip(threshold, 1e-3, 1 - 1e-6)
    rows, columns = np.nonzero(logits > np.log(least / (1 - least)))
    return boxes_of_cells(maps[:, rows, columns].T, np.c_[columns, rows], size)


def boxes_of_cells(values: np.ndarray, cells: np.ndarray, size: tuple[int, int]) -> FrameDetections:
    """One box an object, from the (K, 5 + classes) values of (K, 2) cells, given as x and y."""
    scores = 1 / (1 + np.exp(-values[:, 0]))
    centres = (cells + 0.5 + values[:, 1:3]) * STRIDE
    sides = BOX_UNIT * np.exp(values[:, 3:BOX_MAPS].clip(-_MAX_LOG_SIZE, _MAX_LOG_SIZE))
    grown = np.maximum(sides, _LEAST_SIDE)
    best = np.array(cv2.dnn.NMSBoxes(np.c_[centres - grown / 2, grown], scores, 0, _OVERLAP), int)
    boxes = np.c_[centres - sides / 2, centres + sides / 2][best].clip(0, size * 2)
    on_frame = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    best, boxes = best[on_frame], boxes[on_frame].astype(np.float32)
    named = values.shape[1] > BOX_MAPS
    classes = values[best, BOX_MAPS:].argmax(axis=1) if named else np.zeros_like(best)
    return FrameDetections(boxes, scores[best], classes)
