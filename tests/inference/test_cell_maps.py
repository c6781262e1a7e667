import numpy as np
import pytest

from stdnet_d2.inference import cell_maps
from stdnet_d2.inference.cell_maps import detections_in


def test_neighbouring_cells_give_one_box_and_padding_gives_none():
    maps = np.zeros((7, 8, 8), np.float32)
    maps[0] = -9
    maps[:, 2, 3] = 2, 0.25, -0.5, np.log(0.5), np.log(1.5), 0, 1
    maps[:, 2, 4] = 1, -0.75, -0.5, np.log(0.5), np.log(1.5), 1, 0
    maps[0, 7, 7] = 5
    boxes, scores, classes, _ = detections_in(maps, (26, 26), threshold=0.5)
    np.testing.assert_allclose(boxes, [[13, 2, 17, 14]], atol=1e-5)
    assert scores == pytest.approx([1 / (1 + np.exp(-2))]) and classes.tolist() == [1]
    assert not len(detections_in(maps, (26, 26), threshold=0.95).scores)


@pytest.mark.parametrize("seed", range(5))
def test_a_crowd_keeps_the_boxes_that_comparing_all_pairs_keeps(seed, monkeypatch):
    maps = np.random.default_rng(seed).normal(size=(5, 40, 60)).astype(np.float32)
    by_grid = detections_in(maps, (240, 160), 0.4)
    monkeypatch.setattr(cell_maps, "_CROWD", 10**9)
    by_pairs = detections_in(maps, (240, 160), 0.4)
    assert 200 < len(by_pairs.scores) < (maps[0] > -0.4).sum()
    np.testing.assert_array_equal(by_grid.boxes, by_pairs.boxes)
