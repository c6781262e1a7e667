"""Best paths through a window of frames (Eq. 2, and lines 13-24 of Algorithm 1).

T: frames in the window. M: nodes a frame, padded. Node 0 of each frame is its dummy.
`edges` (T-1, M, M) holds the score from node i of frame t to node j of frame t+1; -inf is no edge.
`alive` (T, M) marks the nodes that may still be used.
"""

import numpy as np

from ...jit import jit

DUMMY = 0
_BLOCK = 16  # nodes; vector instructions take rows of whole blocks with no slow remainder


@jit
def best_path(edges: np.ndarray, alive: np.ndarray) -> np.ndarray:
    """The (T,) nodes with the highest sum of edges. Ties go to the later node."""
    frames, nodes = alive.shape
    total = np.full((frames, nodes), -np.inf)
    total[0] = 0.0
    for t in range(1, frames):
        _extend(total[t - 1], alive[t - 1], edges[t - 1], total[t])

    path = np.empty(frames, np.int64)
    for t in range(frames - 1, -1, -1):
        top = -np.inf
        for i in range(nodes):
            value = total[t, i] + (edges[t, i, path[t + 1]] if t < frames - 1 else 0.0)
            if value >= top and alive[t, i]:
                top, path[t] = value, i
    return path


@jit
def _extend(so_far: np.ndarray, alive: np.ndarray, edges: np.ndarray, best: np.ndarray) -> None:
    """Raise `best` to the highest total that reaches each node of the next frame.

    Nearly all the time goes here. So it keeps no back pointers, since a bare maximum compiles to
    vector instructions, and it takes four rows at a time.
    """
    rows, count = np.empty(len(alive) + 3, np.uint64), 0
    for i in range(len(alive)):
        rows[count] = i
        count += alive[i]
    rows[count : count + 3] = rows[0]  # a row taken twice changes nothing
    for k in range(0, count, 4):
        a, b, c, d = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
        to_a, to_b, to_c, to_d = so_far[a], so_far[b], so_far[c], so_far[d]
        for j in range(len(best)):
            first = _larger(to_a + edges[a, j], to_b + edges[b, j])
            second = _larger(to_c + edges[c, j], to_d + edges[d, j])
            best[j] = _larger(_larger(first, second), best[j])


@jit
def _larger(a: float, b: float) -> float:
    return a if a > b else b  # `max` would also look for NaN


@jit
def extract_tubelets(edges: np.ndarray, alive: np.ndarray) -> np.ndarray:
    """Take best paths until a frame runs out of detections; return the (K, T) without a dummy."""
    frames, nodes = alive.shape
    names = np.arange(frames * nodes).reshape(frames, nodes) % nodes
    left = alive[:, 1:].sum(axis=1)
    tubelets = np.empty((nodes, frames), np.int64)
    count, width = 0, 0
    while left.min() > 0:
        needed = (left.max() // _BLOCK + 1) * _BLOCK
        if width != needed:
            width = needed
            edges, alive, names = _without_used(edges, alive, names, width)
        path = best_path(edges, alive)
        for t in range(frames):
            tubelets[count, t] = names[t, path[t]]
            if path[t] != DUMMY:
                alive[t, path[t]] = False
                left[t] -= 1
        count += path.min() != DUMMY
    return tubelets[:count]


@jit
def _without_used(
    edges: np.ndarray, alive: np.ndarray, names: np.ndarray, width: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same graph in `width` nodes a frame. They keep their order, and so their ties."""
    frames, nodes = alive.shape
    kept = np.zeros((frames, width), np.uint64)  # the dummy, the live nodes, then padding
    new_alive, new_names = np.zeros((frames, width), np.bool_), np.zeros((frames, width), np.int64)
    for t in range(frames):
        k = 0
        for i in range(nodes):
            if alive[t, i] or i == DUMMY:
                kept[t, k], new_alive[t, k], new_names[t, k] = i, alive[t, i], names[t, i]
                k += 1
    new_edges = np.empty((frames - 1, width, width))
    for t in range(frames - 1):
        for i in range(width):
            row = kept[t, i]
            for j in range(width):
                new_edges[t, i, j] = edges[t, row, kept[t + 1, j]]
    return new_edges, new_alive, new_names
