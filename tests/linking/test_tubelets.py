from itertools import product

import numpy as np
import pytest

from stdnet_d2.data import BoxTable
from stdnet_d2.linking import FrameDetections, History, TubeletLinker
from stdnet_d2.linking.saved import link_table
from stdnet_d2.linking.tubelets.edges import score_matrix
from stdnet_d2.linking.tubelets.viterbi import best_path, extract_tubelets

REGIONS = 5


def random_frame(rng):
    count = rng.integers(0, 5) if rng.random() < 0.2 else rng.integers(2, 5)
    corner = rng.uniform(0, 12, (count, 2))
    scores = rng.uniform(0.5, 0.56, count) if rng.random() < 0.6 else rng.random(count)
    classes = (rng.random(count) < 0.2).astype(int)
    return FrameDetections(
        np.hstack([corner, corner + 10]), scores, classes, rng.integers(REGIONS, size=count)
    )


def iou(a, b):
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / (200 - shared)


def algorithm_1(frames, correlations, linker):
    """The paper's prose, trying every tubelet. None stands for a dummy node."""

    def link_score(t, i, j):
        before, after, rho = frames[t - 1], frames[t], correlations[t]
        if i is None and j is None:
            return -np.inf
        if i is None or j is None:
            own, node, other, rho = (
                (before, i, after, rho) if j is None else (after, j, before, rho.T)
            )
            free = [rho[own.regions[node], k] for k in range(REGIONS) if k not in other.regions]
            return 2 * own.scores[node] + linker.affinity_weight * max(free)
        affinity = (
            iou(before.boxes[i], after.boxes[j])
            if rho is None
            else rho[before.regions[i], after.regions[j]]
        )
        return before.scores[i] + after.scores[j] + linker.affinity_weight * affinity

    result = frames[-1].scores.copy()
    for category in (0, 1) if len(frames) > 1 else ():
        left = [list(np.flatnonzero(frame.classes == category)) for frame in frames]
        while all(left):
            paths = product(*(nodes + [None] * linker.suppress for nodes in left))
            best = max(
                paths, key=lambda v: sum(link_score(t, v[t - 1], v[t]) for t in range(1, len(v)))
            )
            left = [[n for n in nodes if n != used] for nodes, used in zip(left, best, strict=True)]
            if None not in best:
                scores = np.array([frame.scores[n] for frame, n in zip(frames, best, strict=True)])
                steady = (
                    linker.steady_deviation is not None and scores.std() <= linker.steady_deviation
                )
                result[best[-1]] = scores.max() if steady else scores.mean()
    return result


@pytest.mark.parametrize("seed", range(40))
def test_viterbi_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    frames, nodes = rng.integers(2, 6), rng.integers(1, 6)
    edges, alive = rng.normal(size=(frames - 1, nodes, nodes)), rng.random((frames, nodes)) < 0.7
    alive[np.arange(frames), rng.integers(nodes, size=frames)] = True
    paths = product(*map(np.flatnonzero, alive))
    expected = max(paths, key=lambda v: sum(edges[t, v[t], v[t + 1]] for t in range(frames - 1)))
    assert tuple(best_path(edges, alive)) == expected


@pytest.mark.parametrize("dummies", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_dropping_used_nodes_changes_no_tubelet_and_no_tie(seed, dummies):
    rng = np.random.default_rng(seed)
    edges, alive = rng.integers(30, size=(3, 60, 60)).astype(float), rng.random((4, 60)) < 0.8
    edges[:, 0, 0], alive[:, 0] = -np.inf, dummies
    found, expected = extract_tubelets(edges, alive).tolist(), []
    while alive[:, 1:].any(axis=1).all():
        path = best_path(edges, alive)
        alive[np.arange(4), path] = path == 0
        expected += [path.tolist()] * bool(path.all())
    assert found == expected != []


@pytest.mark.parametrize(("length", "boxes"), [(2, 1), (3, 17), (4, 64), (7, 90)])
def test_linking_by_overlaps_equals_viterbi_over_all_pairs(length, boxes, monkeypatch):
    monkeypatch.setattr("stdnet_d2.linking.tubelets.linker._CROWD", 0)
    rng, linker = np.random.default_rng(length), TubeletLinker(length)
    sparse = dense = History()
    for _ in range(10):
        corner, sides = rng.uniform(0, 80, (boxes, 2)), rng.uniform(2, 25, (boxes, 2))
        frame = FrameDetections(
            np.c_[corner, corner + sides], rng.random(boxes), np.arange(boxes) % 2
        )
        scores, sparse = linker.step(frame, sparse)
        expected, dense = linker.step(frame, dense, np.zeros((0, 0)))  # no regions: IoU throughout
        np.testing.assert_allclose(scores, expected)
    assert (scores != frame.scores).mean() > 0.9


def test_a_box_without_a_region_links_by_iou_and_takes_no_region():
    boxes, scores = np.array([[0.0, 0, 8, 8], [0, 0, 8, 4]]), np.array([0.5, 0.25])
    frame = FrameDetections(boxes, scores, np.zeros(2), np.array([-1, 0]))
    edges = score_matrix(frame, frame, 1.0, np.array([[0.125, 0.25], [0.75, 1.0]]), dummies=True)
    assert edges.tolist() == [[-np.inf, -np.inf, 1.25], [-np.inf, 2, 1.25], [0.75, 1.25, 0.625]]


@pytest.mark.parametrize("variability", [None, 0.02])
@pytest.mark.parametrize(("correlate", "suppress"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("length", [1, 2, 4])
def test_every_row_of_table_1_follows_algorithm_1(variability, correlate, suppress, length):
    rng = np.random.default_rng(length)
    linker = TubeletLinker(length, 0.8, variability, suppress)
    frames = [random_frame(rng) for _ in range(40)]
    correlations = [rng.random((REGIONS, REGIONS)) if correlate else None for _ in frames]
    for t in range(1, len(frames) * correlate):  # objects resemble objects more than background
        correlations[t][np.ix_(frames[t - 1].regions, frames[t].regions)] += 0.4
    history, changed = History(), 0
    for t, frame in enumerate(frames):
        scores, history = linker.step(frame, history, correlations[t])
        window = slice(max(t + 1 - length, 0), t + 1)
        np.testing.assert_allclose(
            scores, algorithm_1(frames[window], correlations[window], linker)
        )
        changed += (scores != frame.scores).sum()
    assert len(history.frames) == length
    assert (changed > 5) == (length > 1)


def test_a_dummy_keeps_a_false_alarm_from_borrowing_a_true_score():
    box, one = np.array([[0.0, 0, 8, 8]]), np.zeros(1, int)
    true, false = (FrameDetections(box, np.array([score]), one, one) for score in (0.9, 0.3))
    correlation = np.array(
        [[0.1, 0.9], [0.9, 0.1]]
    )  # each looks like the other frame's free region
    for suppress, expected in ((False, 0.6), (True, 0.3)):
        linker = TubeletLinker(suppress=suppress)
        assert linker.step(false, History((true,)), correlation)[0] == pytest.approx([expected])


def test_saved_gaps_count_as_empty_frames():
    table = BoxTable.of([1, 10**6, 0, 3], [[0, 0, 8, 8]] * 4, score=[0.4, 0.1, 0.8, 0.2])
    linked = link_table(table, TubeletLinker())
    assert linked.score == pytest.approx([0.8, 0.6, 0.2, 0.1])
    assert linked.frame.tolist() == [0, 1, 3, 10**6]


def test_results_for_every_fifth_frame_link_like_consecutive_ones():
    scores = np.linspace(0.1, 0.9, 8)
    tables = (BoxTable.of(np.arange(8) * n + 2, [[0, 0, 8, 8]] * 8, score=scores) for n in (1, 5))
    consecutive, strided = (link_table(table, TubeletLinker()).score for table in tables)
    assert consecutive[3:].tolist() == strided[3:].tolist() != scores[3:].tolist()
