import numpy as np
import pytest
import torch
from detectron2.modeling import build_model

from stdnet_d2 import load_config
from stdnet_d2.inference.cell_maps import detections_in
from stdnet_d2.modeling.dense.loss import IGNORED, NAMELESS, PADDING, dense_losses


def fitted_maps(objects, classes=0, side=64):
    """The maps that the loss asks for, found by descending it."""
    maps = torch.zeros(1, 5 + classes, side // 4, side // 4, requires_grad=True)
    optimizer = torch.optim.Adam([maps], 0.3, betas=(0.8, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 120)
    for _ in range(120):
        optimizer.zero_grad()
        sum(dense_losses(maps, torch.tensor([objects])).values()).backward()
        optimizer.step()
        schedule.step()
    return maps.detach()[0].numpy()


def test_the_maps_that_the_loss_asks_for_decode_to_the_labels():
    objects = [
        [6.5, 6.5, 9.5, 9.5, 0, 1],  # on the corner of four cells
        [20, 8, 26, 14, 2, 1],
        [27, 8, 33, 14, 1, 1],  # a pixel from the last
        [10, 26, 50, 58, 1, 0.5],
        [0, 0, 0, 0, PADDING, 0],
    ]
    found = detections_in(fitted_maps(objects, classes=3), (64, 64), 0.3)
    order, expected = np.argsort(found.boxes[:, 2]), np.array(objects[:4])
    np.testing.assert_allclose(found.boxes[order], expected[:, :4], atol=0.3)
    np.testing.assert_allclose(found.scores[order], expected[:, 5], atol=0.05)
    assert found.classes[order].tolist() == [0, 2, 1, 1]


@pytest.mark.parametrize("kind, taught", [(IGNORED, False), (PADDING, True)])
def test_an_ignored_region_teaches_nothing(kind, taught):
    maps = torch.zeros(1, 5, 16, 16, requires_grad=True)
    sum(dense_losses(maps, torch.tensor([[[8.0, 8, 24, 24, kind, 0]]])).values()).backward()
    assert bool(maps.grad[0, :, 2:6, 2:6].any()) == taught
    assert (maps.grad[0, 0, 10:] > 0).all()


@pytest.mark.parametrize("kind, named", [(NAMELESS, False), (0, True)])
def test_a_nameless_object_is_found_but_teaches_no_class(kind, named):
    maps = torch.zeros(1, 8, 16, 16, requires_grad=True)
    sum(dense_losses(maps, torch.tensor([[[8.0, 8, 14, 14, kind, 1]]])).values()).backward()
    assert maps.grad[0, 0, 2, 2] < 0 and bool(maps.grad[0, 5:].any()) == named


def test_a_plain_image_of_any_size_gives_instances_at_the_size_asked_for():
    settings = ["MODEL.DEVICE", "cpu", "MODEL.ROI_HEADS.SCORE_THRESH_TEST", "0.001"]
    model = build_model(load_config("stdnet_st_dense.yaml", settings)).eval()
    image = torch.randint(256, (3, 37, 50), dtype=torch.uint8)
    own, doubled = (
        output["instances"]
        for output in model([{"image": image}, {"image": image, "height": 74, "width": 100}])
    )
    assert len(own) and own.image_size == (37, 50)
    torch.testing.assert_close(doubled.pred_boxes.tensor, 2 * own.pred_boxes.tensor)
