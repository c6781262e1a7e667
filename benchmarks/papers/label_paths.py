"""Following the labels from frame to frame, for the oracles."""

from itertools import pairwise

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from stdnet_d2.boxes import centres
from stdnet_d2.structures import BoxTable

_FAR = 40  # px; in a crowd, no label is followed further from one frame to the next


def label_ids(labels: BoxTable) -> np.ndarray:
    """The crowded sets have no track ids, so labels are paired by the least squared movement."""
    if (labels.track >= 0).all():
        return labels.track
    ids, at = np.arange(len(labels)), centres(labels.xywh)
    frames = [rows for _, rows in labels.rows_by_frame()]
    for before, after in pairwise(frames):
        distance = cdist(at[before], at[after])
        rows, columns = linear_sum_assignment(np.minimum(distance, _FAR) ** 2)
        near = distance[rows, columns] < _FAR
        ids[after[columns[near]]] = ids[before[rows[near]]]
    return ids
