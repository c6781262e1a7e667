"""Training on frames with very many objects."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torchvision.ops import box_iou

from stdnet_d2.modeling import targets as targets_module
from stdnet_d2.modeling.targets import Targets

CPU = torch.device("cpu")


def scattered(count, side, largest=12):
    corners = torch.rand(count, 2) * (side - largest)
    return torch.cat([corners, corners + 3 + torch.rand(count, 2) * (largest - 3)], dim=1)


def test_each_window_gets_just_the_boxes_that_touch_it(sample, monkeypatch):
    monkeypatch.setattr(targets_module, "_PAIRS_AT_ONCE", 100)
    inputs = [sample(scattered(n, 96).tolist(), scattered(n // 2, 96).tolist()) for n in (30, 0, 9)]
    image, windows = torch.randint(3, (40,)), scattered(40, 96, largest=40)
    own = Targets.of(inputs, CPU).touching(image, windows)
    for row, window in enumerate(windows):
        boxes, ignored = (
            inputs[image[row]]["instances"].gt_boxes,
            inputs[image[row]]["ignore_boxes"],
        )
        for found, every in (own.boxes[row], boxes.tensor), (own.ignored[row], ignored):
            assert torch.equal(found[found.any(1)], every[box_iou(window[None], every)[0] > 0])
    assert torch.equal(own.real, own.boxes.any(2))


class LargestTensor(TorchFunctionMode):
    numel = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.numel = max(self.numel, result.numel() if torch.is_tensor(result) else 0)
        return result


@pytest.mark.parametrize("config", ["stdnet_st_lite.yaml", "stdnet_st_pp_narrow.yaml"])
def test_memory_grows_with_the_objects_and_not_with_their_pairs(build, sample, config, monkeypatch):
    monkeypatch.setattr(targets_module, "_PAIRS_AT_ONCE", 2**14)
    model, count = build(config)[0], 400
    with LargestTensor() as largest:
        model([sample(scattered(count, 320).tolist(), size=320)])
    regions = count + model.rcn.train_regions
    assert largest.numel <= regions * model.rcn.size**2 * model.late.shape.channels


def test_every_object_gets_a_region_in_training(build, sample):
    rcn = build("stdnet_st_pp_narrow.yaml")[0].rcn
    targets = Targets.of([sample(scattered(3 * rcn.max_regions, 384).tolist())], CPU)
    regions = rcn.select_for_training(torch.randn(1, 96, 96), targets)
    assert regions.holds(targets.boxes[regions.image]).any(0).all()
