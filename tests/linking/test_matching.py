"""The grid and the matcher against loops over every pair."""

from itertools import product

import numpy as np
import pytest

from stdnet_d2.linking import FrameDetections
from stdnet_d2.linking.tracks.filtering import as_records
from stdnet_d2.linking.tracks.grid import build_grid, find_near
from stdnet_d2.linking.tracks.matching import UNMATCHED, alike_in_size, gate, link_cost, match


def random_records(rng, extent):
    count = rng.integers(60) * (rng.random() < 0.9)
    corners, sides = rng.uniform(-20, extent, (count, 2)), rng.uniform(4, 16, (count, 2))
    classes, regions = rng.integers(2, size=count), rng.integers(-1, 5, count)
    boxes = np.hstack([corners, corners + sides])
    return as_records(FrameDetections(boxes, rng.random(count), classes, regions))


@pytest.mark.parametrize("extent", [(-20, -20), (100, 100), (4000, 10)])
@pytest.mark.parametrize("seed", range(5))
def test_the_grid_finds_what_a_full_search_finds(seed, extent):
    rng = np.random.default_rng(seed)
    points = random_records(rng, extent)
    grid, near = build_grid(points), np.empty(len(points), np.int64)
    for x, y, radius in rng.uniform((-99, -99, 0), (*np.add(extent, 99), 150), (50, 3)):
        expected = np.flatnonzero(np.hypot(points["x"] - x, points["y"] - y) <= radius)
        assert sorted(near[: find_near(grid, x, y, radius, near)]) == expected.tolist()


@pytest.mark.parametrize("per_class", [True, False])
@pytest.mark.parametrize("seed", range(15))
def test_matching_takes_the_cheapest_of_all_gated_pairs_in_turn(seed, per_class):
    rng = np.random.default_rng(seed)
    tracks, found, correlation = (
        random_records(rng, 90),
        random_records(rng, 90),
        rng.random((5, 5)),
    )
    tracks["hits"], tracks["missed"] = rng.integers((1, 0), 4, (len(tracks), 2)).T
    pairs = [
        (link_cost(track, box, correlation), i, j)
        for (i, track), (j, box) in product(enumerate(tracks), enumerate(found))
        if np.hypot(track["x"] - box["x"], track["y"] - box["y"]) <= gate(track)
        and (track["class_id"] == box["class_id"] or not per_class)
        and alike_in_size(track, box)
    ]
    expected = [UNMATCHED] * len(found)
    while pairs:
        _, i, j = min(pairs)
        expected[j] = i
        pairs = [pair for pair in pairs if pair[1] != i and pair[2] != j]
    assert match(tracks, found, build_grid(found), correlation, per_class).tolist() == expected
