"""Each mistake at the report's threshold, sorted into kinds by its cause."""

from dataclasses import dataclass

import numpy as np

from ...evaluation.overlaps import find_near_centres, find_overlaps
from ...evaluation.tracking import id_switches
from ...structures import BoxTable
from .analysis import Analysis

TOUCHING = 0.1  # IoU; a box with less, and off the label's centre, is not on that object
STRETCH = 30  # frames, within which mistakes mostly repeat each other

KINDS = {
    "missed": "a label with no box of its own",
    "background": "a box on no object",
    "loose": "a box on an object, but too loose to count",
    "duplicate": "one more box on an object that is already found",
    "wrong class": "a box on an object of another class",
    "id switch": "an object that goes on under another id",
}


@dataclass(frozen=True, eq=False)
class Mistakes:
    boxes: BoxTable  # labels for the kind "missed", else detections
    others: np.ndarray  # the label's class for "wrong class", the old id for "id switch", else -1

    def __getitem__(self, rows: np.ndarray) -> "Mistakes":
        return Mistakes(self.boxes[rows], self.others[rows])


def find_mistakes(analysis: Analysis) -> dict[str, Mistakes]:
    """By kind, the worst first. Those that follow a worse one within a few frames come last."""
    labels, is_found = analysis.labels_found()
    alarms = analysis.false_alarms()
    label = _labels_under(alarms, labels)
    on_object = label >= 0
    label_class = np.append(labels.class_id, -1)[label]
    is_misnamed = on_object & (label_class != alarms.class_id)
    is_spare = on_object & ~is_misnamed & np.append(is_found, False)[label]

    is_missed = ~is_found
    is_missed[label[on_object]] = False
    missed = labels[is_missed]
    missed = missed[np.argsort(-missed.area, kind="stable")]
    before, after = id_switches(analysis.pool)
    false = Mistakes(alarms, np.where(is_misnamed, label_class, -1))
    kinds = (
        Mistakes(missed, np.full(len(missed), -1)),
        false[~on_object],
        false[on_object & ~is_misnamed & ~is_spare],
        false[is_spare],
        false[is_misnamed],
        Mistakes(after, before.track),
    )
    return {name: _varied_first(analysis, kind) for name, kind in zip(KINDS, kinds, strict=True)}


def _labels_under(alarms: BoxTable, labels: BoxTable) -> np.ndarray:
    """For each false alarm, the label of any class that it overlaps most, or -1."""
    label = np.full(len(alarms), -1)
    for pairs in find_near_centres(alarms, labels), find_overlaps(alarms, labels, TOUCHING):
        order = np.argsort(pairs.fit, kind="stable")  # the best is written last
        label[pairs.detection[order]] = pairs.label[order]
    return label


def _varied_first(analysis: Analysis, mistakes: Mistakes) -> Mistakes:
    frames = mistakes.boxes.frame
    stretches = analysis.pool.video_of(frames) + frames // STRETCH  # rises with either
    is_repeat = np.ones(len(frames), bool)
    is_repeat[np.unique(stretches, return_index=True)[1]] = False
    return mistakes[np.argsort(is_repeat, kind="stable")]
