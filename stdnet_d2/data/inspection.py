"""What a dataset holds, and the settings that suit it."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..structures import XS_AREA, BoxTable, Dataset, Video
from .anchors import fit_anchors
from .label_faults import FAULTS, find_faults
from .label_fit import find_misfits

SIZE_EDGES = (4, 8, 12, 16, 24, 32, 48, 64, 96)  # px, of the square root of the area
REGION_COVERAGE = 0.95
REGION_RANGE = (24, 96)  # px: smaller leaves no context, larger is no longer sparse
_EXAMPLES = 20


def without_unreadable_frames(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """The dataset with only the labels of the videos that do not open, and the reasons."""
    from tqdm import tqdm

    videos, reasons = [], []
    for video in tqdm(dataset.videos, "opening videos", leave=False, disable=None, delay=1):
        try:
            usable = video.frames is None or bool(video.frames.indices and video.frames.size)
        except InputError as error:
            usable = False
            reasons.append(str(error))
        videos.append(video if usable else replace(video, frames=None))
    return replace(dataset, videos=tuple(videos)), reasons


def describe(dataset: Dataset, region_size: int, anchor_count: int) -> dict[str, Any]:
    """Counts, sizes, suggestions and faults, ready for JSON. Ignore regions are not boxes."""
    videos = dataset.videos
    labels = BoxTable.concat([video.labels for video in videos])
    boxes = labels[~labels.ignore]
    per_frame = [np.unique(v.labels.frame[~v.labels.ignore], return_counts=True)[1] for v in videos]
    per_class = np.bincount(boxes.class_id, minlength=len(dataset.classes))
    bins = np.bincount(np.searchsorted(SIZE_EDGES, boxes.area**0.5), minlength=len(SIZE_EDGES) + 1)
    return {
        "dataset": dataset.name,
        "layout": dataset.layout,
        "videos": len(videos),
        "videos_without_frames": sum(video.frames is None for video in videos),
        "frames": sum(map(_frame_count, videos)),
        "labelled_frames": sum(map(_labelled_count, videos)),
        "frames_with_boxes": sum(map(len, per_frame)),
        "frame_sizes": dict(Counter("{}x{}".format(*v.size) for v in videos if v.size)),
        "boxes": len(boxes),
        "xs_boxes": int((boxes.area <= XS_AREA).sum()),
        "ignore_regions": len(labels) - len(boxes),
        "most_boxes_in_a_frame": int(np.concatenate(per_frame).max(initial=0)),
        "classes": dict(zip(dataset.classes, per_class.tolist(), strict=True)),
        "size_histogram": [
            {"up_to": edge, "boxes": count}
            for edge, count in zip((*SIZE_EDGES, None), bins.tolist(), strict=True)
        ],
        "region_size": region_size,
        "too_large_boxes": int((boxes.xywh[:, 2:].max(1) > region_size).sum()),
        "suggested": _suggest(boxes.xywh[boxes.area > 0, 2:], anchor_count),
        "faults": _faults(dataset),
        "misfits": list(find_misfits(dataset)),
    }


def _frame_count(video: Video) -> int:
    if video.frames:
        return len(video.frames.indices)
    if video.labelled is not None:
        return len(video.labelled)
    return int(video.labels.frame.max(initial=-1)) + 1


def _labelled_count(video: Video) -> int:
    if video.frames and video.labelled is not None:
        return len(np.intersect1d(video.labelled, video.frames.indices))
    return _frame_count(video)


def _suggest(sizes: np.ndarray, anchor_count: int) -> dict[str, Any] | None:
    """None where no object is small enough for any region."""
    longer = sizes.max(1)
    if not (longer <= REGION_RANGE[1]).any():
        return None
    needed = np.quantile(longer, REGION_COVERAGE, method="inverted_cdf")
    region_size = int(np.clip(4 * math.ceil(needed / 4), *REGION_RANGE))
    fitting = sizes[longer <= region_size]
    anchors = map(tuple, fit_anchors(fitting, anchor_count).tolist())
    return {
        "region_size": region_size,
        "too_large_boxes": len(sizes) - len(fitting),
        "anchor_sizes": [list(anchor) for anchor in dict.fromkeys(anchors)],
    }


def _faults(dataset: Dataset) -> dict[str, Any]:
    """Each kind's count and first examples. The count is None where nothing could be checked."""
    found: dict[str, Any] = {kind: {"boxes": None, "examples": []} for kind in FAULTS}
    for video in dataset.videos:
        for kind, mask in find_faults(video).items():
            fault = found[kind]
            fault["boxes"] = (fault["boxes"] or 0) + int(mask.sum())
            shown = video.labels[np.flatnonzero(mask)[: _EXAMPLES - len(fault["examples"])]]
            fault["examples"] += [
                {"video": video.name, "frame": frame + 1, "box": box}
                for frame, box in zip(shown.frame.tolist(), shown.xywh.tolist(), strict=True)
            ]
    return found
