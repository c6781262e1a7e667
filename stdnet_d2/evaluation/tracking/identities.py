"""The matchings behind MOTA (Bernardin and Stiefelhagen, 2008) and IDF1 (Ristani et al., 2016)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from ...boxes import iou
from .sequences import SAME_OBJECT, Sequence

_UNSEEN = -1
_LOYALTY = 1000  # a pair of the last frame outbids any overlap


class Followed(NamedTuple):
    matches: int
    switches: np.ndarray  # (S, 2) rows of the found boxes: an object's last one, and its next


def follow_objects(sequence: Sequence) -> Followed:
    """Match frame by frame, and keep each object with its track for as long as they overlap."""
    objects = sequence.label_ids.max(initial=-1) + 1
    last_row, last_step = np.full(objects, _UNSEEN), np.full(objects, _UNSEEN - 1)
    matches, switches = 0, [np.zeros((0, 2), int)]
    for step, (label_rows, found_rows, overlap) in enumerate(sequence.frames(iou)):
        labels, found = sequence.label_ids[label_rows], sequence.found_ids[found_rows]
        same = sequence.found_ids[last_row[labels], None] == found
        goes_on = same & (last_step[labels, None] == step - 1)
        gain = np.where(overlap >= SAME_OBJECT, _LOYALTY * goes_on + overlap, 0)
        rows, columns = linear_sum_assignment(-gain)
        is_match = gain[rows, columns] > 0
        rows, columns = rows[is_match], columns[is_match]
        before, now = last_row[labels[rows]], found_rows[columns]
        switches.append(np.c_[before, now][(before != _UNSEEN) & ~same[rows, columns]])
        last_row[labels[rows]], last_step[labels[rows]] = now, step
        matches += len(rows)
    return Followed(matches, np.vstack(switches))


def identified_boxes(sequence: Sequence) -> int:
    """How many labels are found, if each object may have one track for the whole sequence."""
    pairs = [np.zeros((2, 0), int)]
    for label_rows, found_rows, overlap in sequence.frames(iou):
        rows, columns = np.nonzero(overlap >= 0.5)
        pairs.append(
            np.stack(
                [sequence.label_ids[label_rows[rows]], sequence.found_ids[found_rows[columns]]]
            )
        )
    labels, found = np.hstack(pairs)
    if not len(labels):
        return 0
    shared = sparse.csr_matrix((np.ones(len(labels)), (labels, found)))
    # The solver matches every row, so each object gets a track of its own that is worth nothing.
    choices = sparse.hstack([shared, sparse.identity(shared.shape[0])], format="csr")
    choices.data += choices.indices < shared.shape[1]
    rows, columns = min_weight_full_bipartite_matching(choices, maximize=True)
    return int(choices[rows, columns].sum()) - len(rows)
