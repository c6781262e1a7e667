import pytest
import torch
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage

from stdnet_d2 import load_config


@pytest.fixture(autouse=True)
def seeded_with_storage():
    torch.manual_seed(0)
    with EventStorage() as storage:
        yield storage


@pytest.fixture
def build():
    def run(config, *settings):
        fixed = ["MODEL.DEVICE", "cpu", "MODEL.ROI_HEADS.NUM_CLASSES", 2]
        cfg = load_config(config, [str(x) for x in (*fixed, *settings)])
        return build_model(cfg), cfg

    return run


@pytest.fixture
def sample():
    def make(boxes=(), ignored=(), size=96):
        boxes = torch.tensor(boxes, dtype=torch.float32).view(-1, 4)
        classes = torch.zeros(len(boxes), dtype=torch.long)
        return {
            "image": torch.randint(256, (3, size, size), dtype=torch.uint8),
            "instances": Instances((size, size), gt_boxes=Boxes(boxes), gt_classes=classes),
            "ignore_boxes": torch.tensor(ignored, dtype=torch.float32).view(-1, 4),
        }

    return make
