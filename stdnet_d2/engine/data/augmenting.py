"""Detectron2's augmentations, on a frame and on the others that the model sees with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from detectron2.data import transforms as T

from ...structures import BoxTable

_LUMA = [0.299, 0.587, 0.114]  # RandomSaturation's


def augmented(
    augmentations: Sequence[T.Augmentation], images: list[np.ndarray], labels: BoxTable
) -> tuple[list[np.ndarray], BoxTable]:
    """The changes are drawn once, for the first image, which `labels` belong to."""
    first = T.AugInput(images[0].copy(), boxes=labels.xyxy)  # a user's may work in place
    changes = T.AugmentationList(list(augmentations))(first)
    others = [_changed_alike(image.copy(), changes) for image in images[1:]]
    corners = first.boxes
    labels = replace(labels, xywh=np.c_[corners[:, :2], corners[:, 2:] - corners[:, :2]])
    return [np.ascontiguousarray(image, np.uint8) for image in (first.image, *others)], labels


def _changed_alike(image: np.ndarray, changes: T.TransformList) -> np.ndarray:
    for change in changes.transforms:
        if isinstance(change, T.BlendTransform) and np.ndim(change.src_image) == 3:
            # RandomSaturation blends in the first image's grey, which would show as a ghost.
            grey = image.dot(_LUMA)[..., None]
            change = T.BlendTransform(grey, change.src_weight, change.dst_weight)
        image = change.apply_image(image)
    return image
