"""The datasets that a config names, checked and put into the model's classes."""

from collections.abc import Sequence
from dataclasses import replace

from ..errors import InputError
from ..structures import Dataset
from .catalog import load_dataset
from .class_names import renumbered
from .label_fit import checked


def load_with_frames(name: str, merge_classes: bool = False, max_frames: int = 0) -> Dataset:
    """A dataset that a model can run on; with `max_frames`, only the labels of each start."""
    dataset = checked(load_dataset(name), needs_frames=True)
    videos = []
    for video in dataset.videos:
        if video.frames is None:
            raise InputError(f"{name}: {video.name} has labels but no frames")
        labels = video.labels
        if not video.frames.indices:  # asking also names the fault of a file that does not open
            raise InputError(f"{video.frames.path}: the video holds no frames")
        if max_frames:
            labels = labels[labels.frame <= video.frames.indices[:max_frames][-1]]
        videos.append(replace(video, labels=labels))
    dataset = replace(dataset, videos=tuple(videos))
    return dataset.with_one_class() if merge_classes else dataset


def load_training_set(names: Sequence[str], merge_classes: bool = False) -> Dataset:
    """Several datasets as one. Classes are matched by name."""
    if not names:
        raise InputError("no training data: set DATASETS.TRAIN to a dataset's name or folder")
    parts = [load_with_frames(name, merge_classes) for name in names]
    classes: list[str] = []
    videos = [
        replace(video, labels=renumbered(video.labels, part.classes, classes))
        for part in parts
        for video in part.videos
    ]
    return Dataset(" + ".join(names), tuple(classes), tuple(videos), parts[0].layout)
