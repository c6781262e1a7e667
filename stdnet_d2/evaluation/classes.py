"""Fitting a detector's classes to a dataset's, so that another order or naming costs nothing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.class_names import match_by_number, renumbered, shared_names
from ..errors import InputError
from ..structures import ANY_CLASS, ANY_OBJECT, BoxTable, Dataset, Results


@dataclass
class ClassPlan:
    classes: tuple[str, ...]  # the dataset's
    names: tuple[str, ...]  # what the detections' class ids index; empty if they go by number
    merge: bool
    why_merged: str = ""
    unscored: Counter[str] = field(default_factory=Counter)

    def applied(self, video_name: str, found: BoxTable) -> BoxTable:
        """Detections in the dataset's classes. ANY_CLASS marks those that may be of any of them."""
        if found.ignore.any():  # of a category that is never scored, such as VisDrone's "others"
            found = found[~found.ignore]
        if self.merge:
            return replace(found, class_id=np.zeros_like(found.class_id))
        found = self._by_name(found) if self.names else self._by_number(video_name, found)
        return (
            replace(found, class_id=np.zeros_like(found.class_id))
            if len(self.classes) == 1
            else found
        )

    def notes(self) -> tuple[str, ...]:
        if self.unscored:
            counts = ", ".join(f"{count:,} {name}" for name, count in self.unscored.items())
            return (
                f"detections of classes that the labels lack are not scored ({counts}); "
                "pass --class-agnostic to score them all as one",
            )
        return (
            (f"all classes are scored as one, since {self.why_merged}",) if self.why_merged else ()
        )

    def _by_name(self, found: BoxTable) -> BoxTable:
        classes = list(self.classes)
        found = renumbered(found, self.names, classes)
        if ANY_OBJECT in classes[len(self.classes) :]:
            unclear = found.class_id == classes.index(ANY_OBJECT)
            found = replace(found, class_id=np.where(unclear, ANY_CLASS, found.class_id))
        unknown = found.class_id >= len(self.classes)
        self.unscored.update(classes[class_id] for class_id in found.class_id[unknown].tolist())
        return found[~unknown] if unknown.any() else found

    def _by_number(self, video_name: str, found: BoxTable) -> BoxTable:
        if (found.class_id == ANY_CLASS).any() and len(self.classes) > 1:
            fault = "without a class"
        elif (found.class_id >= len(self.classes)).any():
            fault = f"of class {found.class_id.max() + 1}"
        else:
            return found
        raise InputError(
            f"{video_name}: the results hold detections {fault}, but the dataset's classes are "
            f"1..{len(self.classes)} ({', '.join(self.classes)}); pass --class-agnostic to score "
            "them all as one"
        )


def plan_classes(dataset: Dataset, detections: Mapping[str, BoxTable], merge: bool) -> ClassPlan:
    classes = dataset.classes
    if merge or not isinstance(detections, Results) or not detections.classes:
        return ClassPlan(classes, (), merge)
    own = detections.detector_classes
    if own == (ANY_OBJECT,):
        reason = "the detector tells no classes apart" if len(classes) > 1 else ""
    elif classes == (ANY_OBJECT,):
        reason = "the labels tell no classes apart"
    elif match_by_number(own, classes):
        return ClassPlan(classes, (), False)
    elif shared_names(own, classes):
        return ClassPlan(classes, detections.classes, False)
    else:
        reason = f"the labels share no class name with the detector ({', '.join(own)})"
    return ClassPlan(classes, (), True, reason)
