import numpy as np
import pytest
import torch
from torchvision.ops import nms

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


def test_boxes_are_suppressed_by_iou_as_torchvision_does_and_by_a_shared_centre(monkeypatch):
    values = np.zeros((3, 5), np.float32)
    values[:, 0], values[1, 3:] = (3, 2, 1), np.log(5)
    found = cell_maps.boxes_of_cells(values, np.array([[10, 10], [11, 10], [13, 10]]), (99, 99))
    assert found.boxes[:, 0].tolist() == [38, 50], "the large box shares the first one's centre"

    monkeypatch.setattr(cell_maps, "_CONCENTRIC", 0)
    rng = np.random.default_rng(0)
    centres, sides, scores = (
        rng.uniform(0, 60, (90, 2)),
        rng.uniform(9, 30, (90, 2)),
        rng.random(90),
    )
    corners = torch.from_numpy(np.hstack([centres - sides / 2, centres + sides / 2]))
    expected = nms(corners, torch.from_numpy(scores), 0.3).tolist()
    assert cell_maps._suppress(centres, sides, scores).tolist() == expected
