"""From a pool to its tracking scores. Videos and classes are matched apart and counted together."""

import numpy as np

from ...boxes import centres, iou
from ...structures import BoxTable
from ..pooling import Pool
from .sequences import sequences_of

TRACKING_KEYS = ("HOTA", "SO-HOTA", "IDF1", "MOTA", "IDSW")


def tracking_scores(pool: Pool) -> dict[str, float | None]:
    """In percent, but for the count IDSW. Only the detections with an id take part.

    Empty unless both sides have ids. The scores are None if an id stands twice in a frame.
    """
    if not (sequences := sequences_of(pool)):
        return {}
    if any(sequence.repeats_an_id() for sequence in sequences):
        return dict.fromkeys(TRACKING_KEYS)
    from .hota import hota  # SciPy is slow to import, and most results have no tracks
    from .identities import follow_objects, identified_boxes

    areas = np.concatenate([sequence.labels.area for sequence in sequences])
    side = np.sqrt(areas.mean()) or 1.0

    def dot_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        offset = centres(a) - centres(b)
        return np.exp(-np.hypot(offset[..., 0], offset[..., 1]) / side)

    labels, found = len(areas), sum(len(sequence.found) for sequence in sequences)
    followed = [follow_objects(sequence) for sequence in sequences]
    matches, switches = sum(f.matches for f in followed), sum(len(f.switches) for f in followed)
    return {
        "HOTA": 100 * hota(sequences, iou),
        "SO-HOTA": 100 * hota(sequences, dot_distance),
        "IDF1": 200 * sum(map(identified_boxes, sequences)) / (labels + found),
        "MOTA": 100 * (matches - (found - matches) - switches) / labels,
        "IDSW": switches,
    }


def id_switches(pool: Pool) -> tuple[BoxTable, BoxTable]:
    """For each switch, the object's last box under the old id and its first under the new."""
    from .identities import follow_objects

    before, after = [], []
    for sequence in sequences_of(pool):
        switches = follow_objects(sequence).switches
        before.append(sequence.found[switches[:, 0]])
        after.append(sequence.found[switches[:, 1]])
    return BoxTable.concat(before), BoxTable.concat(after)
