"""What the labels know of each detection: which object it is. No model may use this."""

from collections.abc import Iterator

import numpy as np
from detecting import Seen
from label_paths import label_ids
from scipy.spatial.distance import cdist

from stdnet_d2.boxes import centres, iou
from stdnet_d2.structures import BoxTable

FALSE_ALARM = -1
_BELIEVED = 0.5  # the score from which a false alarm does harm


def identities(clip: list[Seen], labels: BoxTable) -> list[np.ndarray]:
    """For each frame, the object of each detection. Only an object's best box counts as true."""
    objects, found = label_ids(labels), []
    for seen in clip:
        own = (labels.frame == seen.number) & ~labels.ignore
        distance = cdist(centres(seen.found.xywh), centres(labels.xywh[own]))
        distance[distance > np.sqrt(labels.area[own]) / 2] = np.inf
        ids = np.full(len(distance), FALSE_ALARM)
        for row in np.argsort(-seen.found.scores):
            if np.isfinite(distance[row]).any():
                nearest = distance[row].argmin()
                ids[row], distance[:, nearest] = objects[own][nearest], np.inf
        found.append(ids)
    return found


def true_affinity(before: Seen, after: Seen, ids_before: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """1 for the same object, the IoU between two false alarms, and otherwise -1."""
    false_before, false = (ids_before == FALSE_ALARM)[:, None], ids == FALSE_ALARM
    overlap = iou(before.found.xywh[:, None], after.found.xywh)
    return np.where(false_before & false, overlap, np.where(ids_before[:, None] == ids, 1, -1))


def link_checks(
    clip: list[Seen], labels: BoxTable, correlations: list[np.ndarray]
) -> Iterator[tuple[str, bool]]:
    """Is an object's best match in the frame before itself? Was a false alarm there already?"""
    ids = identities(clip, labels)
    for t, correlation in enumerate(correlations):
        before, after = clip[t].found, clip[t + 1].found
        overlap = iou(before.xywh[:, None], after.xywh)
        alike = correlation[before.regions][:, after.regions]
        for column, own in enumerate(ids[t + 1]):
            same = ids[t] == own
            if own == FALSE_ALARM:
                if after.scores[column] >= _BELIEVED:
                    yield "false alarm lasts", bool(overlap[same, column].any())
            elif same.any():
                for check, affinity in ("IoU right", overlap), ("correlation right", alike):
                    best = affinity[:, column].max()
                    yield check, bool(0 < best == affinity[same, column].max())
