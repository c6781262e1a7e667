"""Checking results against a dataset, and laying all its videos end to end for matching."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.formats.named_boxes import ListedFrames
from ..errors import InputError
from ..structures import ANY_CLASS, BoxTable, Dataset, Video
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

    def video_of(self, frames: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.first_frames, frames, "right") - 1


def pool_videos(
    dataset: Dataset, detections: Mapping[str, BoxTable], protocol_name: str, class_agnostic: bool
) -> Pool:
    if protocol_name not in PROTOCOLS:
        raise InputError(f"unknown protocol {protocol_name!r}: choose from {', '.join(PROTOCOLS)}")
    protocol = PROTOCOLS[protocol_name]
    _check_names(dataset, detections)
    merge_classes = class_agnostic or protocol.one_class
    if merge_classes:
        dataset = dataset.with_one_class()

    all_labels, all_found, first_frames = [], [], [0]
    unlisted = {}
    for video in dataset.videos:
        found = detections[video.name]
        _check_numbers(video.name, found)
        found = _with_classes(video.name, found, dataset.classes, merge_classes)
        if (listed := _listed_frames(video)) is not None:
            covered = np.isin(found.frame, listed)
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
    return Pool(dataset, protocol, labels, found, np.array(first_frames[:-1]), unlisted)


def _listed_frames(video: Video) -> Sequence[int] | None:
    """The frames that were labelled, where that is not all. Nobody knows what the others hold."""
    if video.image_ids:
        return list(video.image_ids)
    return video.frames.listed if isinstance(video.frames, ListedFrames) else None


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


def _with_classes(name: str, found: BoxTable, classes: tuple[str, ...], merge: bool) -> BoxTable:
    if found.ignore.any():  # of a category that is never scored, such as VisDrone's "others"
        found = found[~found.ignore]
    if merge or (len(classes) == 1 and (found.class_id <= 0).all()):
        return replace(found, class_id=np.zeros_like(found.class_id))
    if (found.class_id == ANY_CLASS).any():
        fault = "without a class"
    elif (found.class_id >= len(classes)).any():
        fault = f"of class {found.class_id.max() + 1}"
    else:
        return found
    raise InputError(
        f"{name}: the results hold detections {fault}, but the dataset's classes are "
        f"1..{len(classes)} ({', '.join(classes)}); pass --class-agnostic to score them all as one"
    )


def _some(names: Iterable[str], limit: int = 8) -> str:
    names = sorted(names)
    return ", ".join(names[:limit]) + (", ..." if len(names) > limit else "")
