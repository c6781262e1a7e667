"""How each benchmark treats its ignore regions: the label rows that are of no class.

A rule takes a video with its other labels, the regions and the detections. It returns the labels
and the detections that are left to match.
"""

from collections.abc import Callable

import numpy as np

from ..errors import InputError
from ..structures import BoxTable, Video
from .overlaps import rows_sharing_a_frame

IgnoreRule = Callable[[Video, BoxTable, BoxTable], tuple[BoxTable, BoxTable]]


def drop_strictly_inside(
    video: Video, regions: BoxTable, detections: BoxTable
) -> tuple[BoxTable, BoxTable]:
    """UAVDT: drop a detection whose four edges lie strictly inside one region."""
    inner, outer = detections.xyxy.T, regions.xyxy.T
    keep = np.ones(len(detections), bool)
    for rows, region in rows_sharing_a_frame(detections.frame, regions.frame):
        inside = (inner[0][rows] > outer[0][region]) & (inner[1][rows] > outer[1][region])
        inside &= (inner[2][rows] < outer[2][region]) & (inner[3][rows] < outer[3][region])
        keep[rows[inside]] = False
    return video.labels, detections[keep]


def drop_half_covered(
    video: Video, regions: BoxTable, detections: BoxTable
) -> tuple[BoxTable, BoxTable]:
    """VisDrone: drop a label or detection if the regions together cover half of it."""
    if not len(regions):
        return video.labels, detections
    if video.size is None:
        raise InputError(
            f"{video.name}: VisDrone's rule cuts ignore regions at the frame's edge, so it needs "
            "the frame size; put at least this sequence's first frame beside the labels"
        )
    size = np.array(video.size)
    masks = {
        frame: _Mask(_whole_pixels(regions.xywh[rows]), size)
        for frame, rows in regions.rows_by_frame()
    }

    def uncovered(boxes: BoxTable) -> BoxTable:
        xywh = _whole_pixels(boxes.xywh)
        xywh[:, :2] = np.minimum(xywh[:, :2], size)
        covered = np.zeros(len(boxes))
        for frame, rows in boxes.rows_by_frame():
            if frame in masks:
                covered[rows] = masks[frame].area_inside(xywh[rows])
        return boxes[2 * covered < xywh[:, 2] * xywh[:, 3]]

    return uncovered(video.labels), uncovered(detections)


LAYOUT_RULES: dict[str, IgnoreRule] = {"uavdt": drop_strictly_inside, "visdrone": drop_half_covered}


def _whole_pixels(xywh: np.ndarray) -> np.ndarray:
    # MATLAB rounds halves up, NumPy to the even neighbour.
    return np.maximum(np.floor(xywh + 0.5), 1)


class _Mask:
    """The union of regions, on the coarse grid of their edges: far cheaper than painting pixels."""

    def __init__(self, xywh: np.ndarray, size: np.ndarray) -> None:
        # The toolkit paints the 1-based cells x..x+w, one more than the region is wide.
        starts = np.minimum(xywh[:, :2] - 1, size)
        ends = np.minimum(xywh[:, :2] + xywh[:, 2:], size)
        self.edges = np.sort(np.vstack([starts, ends]), axis=0)
        across, down = self._cell_overlaps(starts, ends)
        self.painted = (across.T @ down > 0).astype(float)

    def area_inside(self, xywh: np.ndarray) -> np.ndarray:
        across, down = self._cell_overlaps(xywh[:, :2], xywh[:, :2] + xywh[:, 2:])
        return (across @ self.painted * down).sum(axis=1)

    def _cell_overlaps(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """(2, boxes, cells): how far each box extends into each column, and into each row."""
        clipped = np.clip(self.edges, starts[:, None], ends[:, None])
        return np.diff(clipped, axis=1).transpose(2, 0, 1)
