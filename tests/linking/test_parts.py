"""The tracker's compiled parts, each against a slow and obvious way."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from stdnet_d2.jit import kernel
from stdnet_d2.linking.threshold import own_threshold
from stdnet_d2.linking.tracks import smoothing
from stdnet_d2.linking.tracks.assignment import CHOICES, ITEM, LEAST_RAISE, OFFER, auction, offer
from stdnet_d2.linking.tracks.naming import Votes
from stdnet_d2.linking.tracks.paths import Paths
from stdnet_d2.linking.tracks.settings import Settings
from stdnet_d2.linking.tracks.state import BOX
from stdnet_d2.linking.tracks.steadying import poses_of
from stdnet_d2.structures import BoxTable


@kernel
def sell(gains, offers, items):
    for i in range(gains.shape[0]):
        for j in range(gains.shape[1]):
            offer(offers, i, j, gains[i, j])
    auction(offers, items)


@pytest.mark.parametrize("seed", range(20))
def test_the_auction_finds_the_best_assignment(seed):
    rng = np.random.default_rng(seed)
    gains = rng.integers(-5, 6, rng.integers(1, 14, 2)) + rng.random((1, 1))  # many ties
    gains[gains.argsort(axis=1).argsort(axis=1) < gains.shape[1] - CHOICES] = -1
    items = np.empty(gains.shape[1], ITEM)
    sell(gains, np.zeros((len(gains), CHOICES), OFFER), items)
    sold = np.flatnonzero(items["owner"] >= 0)
    assert len(set(items["owner"][sold])) == len(sold)
    best = gains.clip(0)[linear_sum_assignment(-gains.clip(0))].sum()
    assert gains[items["owner"][sold], sold].sum() >= best - LEAST_RAISE * len(gains)


def test_poses_are_the_product_of_the_motions():
    motions = list(np.eye(2, 3) + np.random.default_rng(0).normal(0, 0.05, (21, 2, 3)))
    pose = np.eye(3)
    for motion, found in zip(motions[1:], poses_of(motions)[1:], strict=True):
        pose = np.vstack([motion, [0, 0, 1]]) @ pose
        np.testing.assert_allclose(found, pose, atol=1e-12)


def test_smoothing_leaves_steady_motion_and_growth_alone_across_gaps():
    times = np.cumsum(np.random.default_rng(0).integers(1, 4, 40)).astype(float)
    boxes = np.zeros(40, BOX)
    for k, name in enumerate(("x", "y", "w", "h", "side"), 1):
        boxes[name] = 10 + k * times / 7
    smoothed = boxes.copy()
    smoothing.smooth(smoothed, times, Paths.of(np.arange(40) - 1), Settings())
    np.testing.assert_allclose(smoothed.tolist(), boxes.tolist())


@pytest.mark.parametrize("scale", [1, 0.7, 0.45])
@pytest.mark.parametrize("cut_off", [0, 0.1, 0.4])
def test_the_threshold_parts_objects_from_noise_on_any_scale(scale, cut_off):
    rng = np.random.default_rng(0)
    scores = np.append(rng.normal(0.8, 0.06, 1000), rng.exponential(0.04, 9000))
    scores = scale * scores[scores >= cut_off]
    boxes = BoxTable.of(np.arange(len(scores)) % 100, np.ones((len(scores), 4)), score=scores)
    assert 0.35 * scale < own_threshold([boxes]) < 0.65 * scale


def test_noise_that_reaches_up_to_the_objects_does_not_drag_the_threshold_down():
    scores = np.random.default_rng(0).exponential(0.05, (100, 300)) + 0.12
    scores[:, 0] = 0.8
    boxes = BoxTable.of(np.arange(100).repeat(300), np.ones((30000, 4)), score=scores.ravel())
    assert own_threshold([boxes]) > np.quantile(scores, 0.98)


def test_noise_alone_is_not_believed():
    scores = np.random.default_rng(0).exponential(0.03, 9000)
    boxes = BoxTable.of(np.arange(9000) % 300, np.ones((9000, 4)), score=scores)
    assert own_threshold([boxes]) > np.quantile(scores, 0.999)


def test_votes_frame_by_frame_equal_those_of_the_whole_tracks():
    rng = np.random.default_rng(0)
    boxes = np.zeros((20, 6), BOX)
    boxes["score"], boxes["class_id"] = rng.random((20, 6)), rng.choice([9, 2, 40], (20, 6))
    boxes["class_id"][:3] = 9  # the others turn up later
    votes, track, tracks = Votes().with_frame(np.full(6, -1), boxes[0]), np.arange(6), [range(6)]
    for found in boxes[1:]:
        origin = rng.permutation(6)
        votes, track = votes.with_frame(origin, found), track[origin]
        tracks.append(track)
    whole = Votes.of(np.concatenate(tracks), 6, boxes.ravel())
    assert votes.classes.tolist() == [2, 9, 40]
    assert votes.sums == pytest.approx(whole.sums[track])
