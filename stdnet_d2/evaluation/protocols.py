"""The scoring protocols, each as the few choices in which it differs from the others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .ignore_rules import IgnoreRule, drop_half_covered, drop_strictly_inside
from .precision import all_point_ap, sampled_ap

# From linspace, as in pycocotools: its 0.9 is a hair below the literal.
TEN_IOUS = tuple(np.linspace(0.5, 0.95, 10).tolist())


@dataclass(frozen=True)
class Protocol:
    name: str
    summary: str
    ious: tuple[float, ...]  # AP and AR are means over these thresholds
    average_precision: Callable[[np.ndarray, int], float]
    ignore_rule: IgnoreRule | None = None  # None: the rule of the dataset's layout
    caps: tuple[int, ...] = ()  # detections a frame and class, one AR each; AP uses the last
    cap_grows_with_crowds: bool = False  # to twice the most labels of a frame
    one_class: bool = False
    caps_in_file_order: bool = False
    skips_unlabelled_frames: bool = False
    counts_ignored_labels: bool = False  # they stay in recall's denominator
    weighs_classes_by_videos: bool = False


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            "coco",
            "101-point AP over IoU 0.50:0.95",
            TEN_IOUS,
            sampled_ap,
            caps=(1, 10, 100, 500),
            cap_grows_with_crowds=True,
        ),
        Protocol(
            "visdrone",
            "VisDrone-VID's all-point AP over IoU 0.50:0.95",
            TEN_IOUS,
            all_point_ap,
            drop_half_covered,
            caps=(1, 10, 100, 500),
            caps_in_file_order=True,
            skips_unlabelled_frames=True,
            counts_ignored_labels=True,
            weighs_classes_by_videos=True,
        ),
        Protocol(
            "uavdt",
            "UAVDT's all-point AP at IoU 0.7, one class",
            (0.7,),
            all_point_ap,
            drop_strictly_inside,
            one_class=True,
        ),
    )
}
