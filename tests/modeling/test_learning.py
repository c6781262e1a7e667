"""Each detector's losses lead to boxes on objects that it has not seen."""

import pytest
import torch
from detectron2.structures import Boxes, Instances
from torchvision.ops import box_iou

FASTER_RCNN = """MODEL.ROI_BOX_HEAD.POOLER_TYPE ROIPool MODEL.STDNET.BOXES_BY_CLASS True
    MODEL.CLASSES_COMPETE False"""


def scene():
    """One square on noise: bright for class 0, dark for class 1."""
    image = torch.randint(110, 146, (3, 32, 32), dtype=torch.uint8)
    (x, y), kind = torch.randint(2, 20, (2,)).tolist(), torch.randint(2, (1,))
    image[:, y : y + 10, x : x + 10] = 0 if kind else 255
    boxes = Boxes([[x, y, x + 10, y + 10]])
    return {"image": image, "instances": Instances((32, 32), gt_boxes=boxes, gt_classes=kind)}


@pytest.mark.parametrize(
    ("config", "settings"),
    [
        ("stdnet_st_pp_narrow.yaml", ""),
        ("stdnet_st_pp_narrow.yaml", FASTER_RCNN),
        ("stdnet_st_lite.yaml", ""),
        ("lstt_lite_images.yaml", ""),
    ],
    ids=["stdnet", "stdnet as Faster R-CNN", "lite", "lstt"],
)
def test_a_short_training_finds_and_names_new_objects(build, config, settings):
    model, _ = build(config, *settings.split())
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=160)
    for _ in range(schedule.total_steps):
        optimizer.zero_grad()
        sum(model([scene() for _ in range(8)]).values()).backward()
        optimizer.step()
        schedule.step()
    scenes, right = [scene() for _ in range(20)], 0
    with torch.no_grad():
        for given, output in zip(scenes, model.eval()(scenes), strict=True):
            best, truth = output["instances"][:1], given["instances"]
            iou = box_iou(best.pred_boxes.tensor, truth.gt_boxes.tensor)
            right += ((iou > 0.5) & (best.pred_classes == truth.gt_classes)).sum()
    assert right >= 15
