"""Best paths through a window of frames (Eq. 2, and lines 13-24 of Algorithm 1).

T: frames in the window. M: nodes a frame, padded. Node 0 of each frame is its dummy.
`edges` (T-1, M, M) holds the score from node i of frame t to node j of frame t+1; -inf is no edge.
`alive` (T, M) marks the nodes that may still be used.
"""

import numpy as np
from numba import njit

DUMMY = 0


@njit(cache=True)
def best_path(edges: np.ndarray, alive: np.ndarray) -> np.ndarray:
    """The (T,) nodes with the highest sum of edges. Ties go to the later node."""
    frames, nodes = alive.shape
    total = np.full((frames, nodes), -np.inf)
    total[0][alive[0]] = 0.0
    for t in range(1, frames):
        best = total[t]
        for i in range(nodes):
            if alive[t - 1, i]:
                so_far, row = total[t - 1, i], edges[t - 1, i]
                # No back pointers here: a bare maximum compiles to vector instructions.
                for j in range(nodes):
                    through_i = so_far + row[j]
                    best[j] = through_i if through_i > best[j] else best[j]

    path = np.empty(frames, np.int64)
    for t in range(frames - 1, -1, -1):
        top = -np.inf
        for i in range(nodes):
            value = total[t, i] + (edges[t, i, path[t + 1]] if t < frames - 1 else 0.0)
            if alive[t, i] and value >= top:
                top, path[t] = value, i
    return path


@njit(cache=True)
def extract_tubelets(edges: np.ndarray, alive: np.ndarray) -> np.ndarray:
    """Take best paths until a frame runs out of detections; return the (K, T) without a dummy."""
    frames, nodes = alive.shape
    alive = alive.copy()
    left = alive[:, 1:].sum(axis=1)
    tubelets = np.empty((nodes, frames), np.int64)
    count = 0
    while left.min() > 0:
        path = best_path(edges, alive)
        for t in range(frames):
            if path[t] != DUMMY:
                alive[t, path[t]] = False
                left[t] -= 1
        if path.min() != DUMMY:
            tubelets[count] = path
            count += 1
    return tubelets[:count]
