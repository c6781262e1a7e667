"""The parts that go past the paper, and the fixed-shape search that a GPU runs."""

import math

import pytest
import torch
from detectron2.modeling import build_model
from torch._subclasses import FakeTensorMode
from torchvision.ops import nms

from stdnet_d2.engine.checkpoints.checkpointer import Checkpointer
from stdnet_d2.modeling.lite.cells import assign_cells, wasserstein_similarity
from stdnet_d2.modeling.stdnet.regions import cell_grid
from stdnet_d2.modeling.stdnet.rpn import _scores_after_nms
from stdnet_d2.modeling.targets import Targets

LITE, NARROW = "stdnet_st_lite.yaml", "stdnet_st_pp_narrow.yaml"
CPU = torch.device("cpu")
CENTRES = (cell_grid(torch.arange(24), torch.arange(24))[None] + 0.5) * 4


def test_cells_are_assigned_as_a_plain_loop_assigns_them(sample):
    corners, sides = torch.rand(12, 2) * 60, 1 + torch.rand(12, 2) ** 2 * 35
    boxes = torch.cat([corners, corners + sides], 1).tolist()
    match, positive = assign_cells(CENTRES, Targets.of([sample(boxes)], CPU), 4)
    for cell, (x, y) in enumerate(CENTRES[0].tolist()):
        distances = [
            math.hypot(
                (x - (x1 + x2) / 2) / max((x2 - x1) / 4, 4),
                (y - (y1 + y2) / 2) / max((y2 - y1) / 4, 4),
            )
            for x1, y1, x2, y2 in boxes
        ]
        assert positive[0, cell] == (min(distances) <= 1)
        assert match[0, cell] == distances.index(min(distances))


def test_even_a_one_pixel_box_has_cells_wherever_it_lies(sample):
    for x, y in (torch.rand(50, 2) * 95).tolist():
        targets = Targets.of([sample([[x, y, x + 1, y + 1]])], CPU)
        assert assign_cells(CENTRES, targets, 4)[1].any()


def test_the_similarity_still_ranks_boxes_that_do_not_overlap():
    goal = torch.tensor([0.0, 0, 5, 5])
    moved = goal + torch.tensor([0, 6, 10])[:, None] * torch.tensor([1, 0, 1, 0])
    expected = torch.tensor([0, -6 / 5, -2]).exp()
    torch.testing.assert_close(wasserstein_similarity(moved, goal), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "labels", [{}, {"ignored": [[0, 0, 96, 96]]}, {"boxes": [[0, 0, 5, 5], [20, 30, 96, 96]]}]
)
@pytest.mark.parametrize("head", ["cells", "anchors"])
def test_any_batch_gives_every_weight_a_finite_gradient(build, sample, labels, head):
    model, _ = build(LITE, "MODEL.STDNET.HEAD", head)
    sum(model([sample(**labels), sample(**labels)]).values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_neither_branch_takes_negatives_from_an_ignore_region(build, sample):
    model, _ = build(LITE)
    assert all(model([sample()] * 2)[f"loss_{name}_score"] > 0 for name in ("cell", "coarse"))
    assert not any(model([sample(ignored=[[-99, -99, 999, 999]])] * 2).values())


def test_the_coarse_branch_learns_that_a_tiny_ignored_object_is_not_a_large_one(build, sample):
    model, plain = build(LITE)[0], sample()
    marked = {**plain, "ignore_boxes": torch.tensor([[40.0, 40, 44, 44]])}
    without, with_it = (model([inputs] * 2) for inputs in (plain, marked))
    assert with_it["loss_coarse_score"] == without["loss_coarse_score"]
    assert with_it["loss_rcn"] < without["loss_rcn"]


@pytest.mark.parametrize("config", [LITE, NARROW])
def test_the_fixed_shape_search_finds_what_the_pruning_one_finds(build, config):
    model, _ = build(
        config, "MODEL.STDNET.MAX_REGIONS", 40, "MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.005
    )
    batch = torch.randn(1, len(model.normalizer.scale), 90, 130)
    with torch.no_grad():
        scores = model.eval().rcn.select(model.rcn(model._early_convolutions(batch)), 40)[1]
        model.rcn.score_thresh = scores[20].item()
        pruned, fixed = (model.search(batch, count) for count in (None, 40))
    assert pruned.strong.sum() == 20 and len(fixed.candidates.boxes) > len(pruned.candidates.boxes)
    pruned, fixed = (model.box_voting(x.candidates, (90, 130)) for x in (pruned, fixed))
    assert len(pruned.boxes) > 10
    torch.testing.assert_close(fixed, pruned, atol=1e-3, rtol=0)


@pytest.mark.parametrize("config", [LITE, NARROW])
def test_the_fixed_shape_search_reads_no_value(build, config):
    model = build(config)[0].eval()
    # Fake tensors hold no values, so anything that would wait for a GPU raises.
    with torch.no_grad(), FakeTensorMode(allow_non_fake_inputs=True):
        batch = model.normalizer([torch.empty(3, 90, 130, dtype=torch.uint8)])
        assert model.search(batch, 40).candidates.boxes.shape[0] >= 160
        with pytest.raises(RuntimeError):
            model.search(batch)


@pytest.mark.parametrize("seed", range(5))
def test_nms_in_place_equals_greedy_nms(seed):
    corners, scores = torch.rand(2, 200, 2, generator=torch.manual_seed(seed)).unbind()
    boxes, scores = torch.cat([corners, corners + 0.3], 1), scores[:, 0]
    kept = _scores_after_nms(boxes, scores, 0.5).nonzero()[:, 0]
    assert kept.tolist() == sorted(nms(boxes, scores, 0.5).tolist())


def test_weights_for_colour_start_a_model_with_motion_and_contrast_unchanged(build, tmp_path):
    plain, cfg = build(NARROW, "OUTPUT_DIR", tmp_path)
    Checkpointer(plain, cfg).save("colour")
    cfg.INPUT.MOTION_LAGS, cfg.MODEL.STDNET.HEAD, cfg.MODEL.STDNET.COARSE_CHANNELS = [2], "cells", 8
    cfg.INPUT.LOCAL_CONTRAST, cfg.MODEL.META_ARCHITECTURE = True, "STDnetLite"
    widened = build_model(cfg).eval()
    Checkpointer(widened, cfg).start_from(str(tmp_path / "colour.pth"))
    image = torch.randn(1, 5, 32, 32)
    torch.testing.assert_close(widened.backbone(image), plain.eval().backbone(image[:, :3]))
