"""The datasets that a config names, checked and put into the model's classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..structures import ANY_CLASS, Dataset, Video
from .catalog import load_dataset


def load_with_frames(name: str, merge_classes: bool = False, max_frames: int = 0) -> Dataset:
    """A dataset that a model can run on; with `max_frames`, only the labels of each start."""
    dataset = load_dataset(name)
    videos = []
    for video in dataset.videos:
        if video.frames is None:
            raise InputError(f"{name}: {video.name} has labels but no frames")
        labels = video.labels
        if len(labels) and labels.frame.max() > video.frames.indices[-1]:
            raise InputError(
                f"{name}: {video.name} has a label on frame {labels.frame.max() + 1}, but "
                f"{video.frames.path} ends at frame {video.frames.indices[-1] + 1}"
            )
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
    classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
    videos: list[Video] = []
    for part in parts:
        # The last entry keeps ANY_CLASS as it is.
        new_id = np.array([*map(classes.index, part.classes), ANY_CLASS])
        for video in part.videos:
            labels = replace(video.labels, class_id=new_id[video.labels.class_id])
            videos.append(replace(video, labels=labels))
    return Dataset(" + ".join(names), classes, tuple(videos), parts[0].layout)
