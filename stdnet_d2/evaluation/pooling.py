"""Checking results against a dataset, and laying all its videos end to end for matching."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..structures import ANY_CLASS, BoxTable, Dataset, Video
from .classes import ClassPlan, plan_classes
from .ignore_rules import LAYOUT_RULES
from .protocols import PROTOCOLS, Protocol


@dataclass(frozen=True, eq=False)
class Pool:
    """The boxes that a protocol scores. Frame numbers run on from one video to the next."""

    dataset: Dataset
    protocol: Protocol
    labels: BoxTable
    detections: BoxTable
    first_frames: np.ndarray  # (videos,)
    unlisted: Mapping[str, int]  # by video: frames with detections that its labels do not cover
    class_plan: ClassPlan

    def video_of(self, frames: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.first_frames, frames, "right") - 1


def pool_videos(
    dataset: Dataset, detections: Mapping[str, BoxTable], protocol_name: str, class_agnostic: bool
) -> Pool:
    if protocol_name not in PROTOCOLS:
        raise InputError(f"unknown protocol {protocol_name!r}: choose from {', '.join(PROTOCOLS)}")
    protocol = PROTOCOLS[protocol_name]
    _check_names(dataset, detections)
    plan = plan_classes(dataset, detections, class_agnostic or protocol.one_class)
    if plan.merge:
        dataset = dataset.with_one_class()

    all_labels, all_found, first_frames = [], [], [0]
    unlisted = {}
    for video in dataset.videos:
        found = detections[video.name]
        _check_numbers(video.name, found)
        found = plan.applied(video.name, found)
        if (labelled := video.labelled) is not None:
            video = replace(video, labels=video.labels[np.isin(video.labels.frame, labelled)])
            covered = np.isin(found.frame, labelled)
            if not covered.all():
                unlisted[video.name] = len(np.unique(found.frame[~covered]))
                found = found[covered]
        labels, found = _apply_ignore_rule(video, found, dataset.layout, protocol)
        first = first_frames[-1]
        all_labels.append(replace(labels, frame=labels.frame + first))
        all_found.append(replace(found, frame=found.frame + first))
        last = max(labels.frame.max(initial=0), found.frame.max(initial=0))
        first_frames.append(first + last + 1)
    labels, found = BoxTable.concat(all_labels), BoxTable.concat(all_found)
    firsts = np.array(first_frames[:-1])
    return Pool(dataset, protocol, labels, found, firsts, unlisted, plan)


def _apply_ignore_rule(
    video: Video, found: BoxTable, layout: str, protocol: Protocol
) -> tuple[BoxTable, BoxTable]:
    def is_other(labels: BoxTable) -> np.ndarray:
        """VisDrone's category 11 shields nothing, yet makes its frame a labelled one."""
        return (labels.class_id == ANY_CLASS) & (labels.score > 0) & (layout == "visdrone")

    labels = video.labels
    # Without a rule the regions stay, and are matched as crowd boxes of every class.
    if rule := protocol.ignore_rule or LAYOUT_RULES.get(layout):
        is_region = (labels.class_id == ANY_CLASS) & ~is_other(labels)
        labels, found = rule(replace(video, labels=labels[~is_region]), labels[is_region], found)
    if protocol.skips_unlabelled_frames:
        found = found[np.isin(found.frame, labels.frame)]
    return labels[~is_other(labels)], found


def _check_names(dataset: Dataset, detections: Mapping[str, BoxTable]) -> None:
    names = {video.name for video in dataset.videos}
    if unknown := detections.keys() - names:
        raise InputError(
            f"the results name sequences that {dataset.name} lacks: {_some(unknown)} "
            f"(it has {_some(names)})"
        )
    if missing := names - detections.keys():
        raise InputError(
            f"the results lack {len(missing)} of the {len(names)} sequences of {dataset.name}: "
            f"{_some(missing)}; add an empty file for a sequence without detections, or pass "
            "--subset to score only those that have results"
        )


def _check_numbers(name: str, found: BoxTable) -> None:
    for fault, is_faulty in (
        ("a box or score that is not finite", ~np.isfinite(found.xywh.sum(axis=1) + found.score)),
        ("a negative width or height", (found.xywh[:, 2] < 0) | (found.xywh[:, 3] < 0)),
        ("a frame before the first", found.frame < 0),
    ):
        if is_faulty.any():
            raise InputError(f"{name}: detection {is_faulty.argmax() + 1} has {fault}")


def _some(names: Iterable[str], limit: int = 8) -> str:
    names = sorted(names)
    return ", ".join(names[:limit]) + (", ..." if len(names) > limit else "")
