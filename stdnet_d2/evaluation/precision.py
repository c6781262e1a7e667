"""Average precision of ranked detections.

`hits` says of each detection, best score first, whether it found a label; `labels` is their number.
"""

import numpy as np


def precision_envelope(hits: np.ndarray) -> np.ndarray:
    """Element i is the best precision at a recall of i + 1 labels or more."""
    ranks = np.flatnonzero(hits) + 1
    precision = np.arange(1, len(ranks) + 1) / ranks
    return np.maximum.accumulate(precision[::-1])[::-1]


def sampled_precision(hits: np.ndarray, labels: int) -> np.ndarray:
    """The envelope at recall 0, 0.01, ..., 1; zero where that recall is never reached."""
    envelope = precision_envelope(hits)
    recall = np.arange(1, len(envelope) + 1) / labels
    return np.append(envelope, 0)[np.searchsorted(recall, np.linspace(0, 1, 101))]


def sampled_ap(hits: np.ndarray, labels: int) -> float:
    """COCO's 101-point AP."""
    return float(sampled_precision(hits, labels).mean())


def all_point_ap(hits: np.ndarray, labels: int) -> float:
    """PASCAL VOC's AP since 2010: the area under the envelope."""
    return float(precision_envelope(hits).sum() / labels)
