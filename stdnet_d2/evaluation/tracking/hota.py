"""HOTA (Luiten et al., 2021), for any measure of how alike two boxes are."""

from collections.abc import Iterable

import numpy as np
from scipy.optimize import linear_sum_assignment

from .sequences import ROUNDING, Sequence, Similarity

_ALPHAS = np.arange(0.05, 0.99, 0.05)


def hota(sequences: Iterable[Sequence], similarity: Similarity) -> float:
    matches, association, boxes = np.zeros(len(_ALPHAS)), np.zeros(len(_ALPHAS)), 0
    for sequence in sequences:
        boxes += len(sequence.labels) + len(sequence.found)
        label_lengths, found_lengths = map(np.bincount, (sequence.label_ids, sequence.found_ids))
        labels, found, alike = _match(sequence, similarity, label_lengths, found_lengths)
        _, first, pair = np.unique(
            labels * len(found_lengths) + found, return_index=True, return_inverse=True
        )
        both = label_lengths[labels[first]] + found_lengths[found[first]]
        for k, alpha in enumerate(_ALPHAS):
            shared = np.bincount(pair[alike >= alpha - ROUNDING], minlength=len(both))
            matches[k] += shared.sum()
            association[k] += (shared**2 / (both - shared)).sum()
    # DetA is matches / (boxes - matches), and AssA is association / matches.
    return float(np.sqrt(association / np.maximum(boxes - matches, 1)).mean())


def _match(
    sequence: Sequence, similarity: Similarity, label_lengths: np.ndarray, found_lengths: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The two ids and the similarity of each match. Tracks that agree overall are preferred."""
    # Only the pairs of tracks that share a frame are touched, so the rest takes no memory.
    together = np.zeros((len(label_lengths), len(found_lengths)))
    for label_rows, found_rows, alike in sequence.frames(similarity):
        rivals = alike.sum(axis=0) + alike.sum(axis=1, keepdims=True) - alike
        pairs = sequence.label_ids[label_rows, None], sequence.found_ids[found_rows]
        together[pairs] += alike / np.where(rivals > ROUNDING, rivals, np.inf)

    matches = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
    for label_rows, found_rows, alike in sequence.frames(similarity):
        labels, found = sequence.label_ids[label_rows], sequence.found_ids[found_rows]
        shared = together[labels[:, None], found]
        alignment = shared / (label_lengths[labels, None] + found_lengths[found] - shared)
        rows, columns = linear_sum_assignment(-alignment * alike)
        matches.append((labels[rows], found[columns], alike[rows, columns]))
    return tuple(map(np.concatenate, zip(*matches, strict=True)))
