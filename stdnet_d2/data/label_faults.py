"""Labels that are well-formed but cannot be right."""

import numpy as np

from ..structures import BoxTable, Video
from ..video.frames import ImageFiles

_OVERHANG = 1.0  # px: tools that count pixels from 1 overshoot the edge by this much

FAULTS = {
    "zero_size": "with no width or height",
    "off_frame": "wholly outside the frame",
    "partly_off_frame": "partly outside the frame",
    "duplicate": "repeating another box of the frame",
    "past_end": "past the video's end",
    "on_missing_frame": "on a frame whose image is missing",
}


def off_frame(boxes: BoxTable, size: tuple[int, int]) -> np.ndarray:
    near, far = boxes.xyxy[:, :2], boxes.xyxy[:, 2:]
    return ((near >= size) | ((far <= 0) & (near < 0))).any(1)


def find_faults(video: Video) -> dict[str, np.ndarray]:
    """For each of FAULTS that the files on disk allow checking, a mask over the labels."""
    labels = video.labels
    keys = np.column_stack([labels.frame, labels.class_id, labels.ignore, labels.xywh])
    repeated = np.ones(len(labels), bool)
    repeated[np.unique(keys, axis=0, return_index=True)[1]] = False
    faults = {"zero_size": labels.area == 0, "duplicate": repeated}
    if size := video.size:
        near, far = labels.xyxy[:, :2], labels.xyxy[:, 2:]
        outside = off_frame(labels, size)
        overhanging = ((near < -_OVERHANG) | (far > np.add(size, _OVERHANG))).any(1)
        faults |= {"off_frame": outside, "partly_off_frame": overhanging & ~outside}
    if video.frames:
        present = video.frames.indices
        past_end = labels.frame > max(present, default=-1)
        if isinstance(video.frames, ImageFiles):  # COCO lists images that may not be there
            present = [index for index, path in video.frames.files.items() if path.is_file()]
        missing = ~np.isin(labels.frame, present) & ~past_end
        faults |= {"past_end": past_end, "on_missing_frame": missing}
    return {kind: mask & ~labels.ignore for kind, mask in faults.items()}
