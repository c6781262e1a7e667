import pytest
import torch
from detectron2.modeling import build_model
from detectron2.structures import Boxes, pairwise_iou

from stdnet_d2 import load_config
from stdnet_d2.config import CONFIGS
from stdnet_d2.inference import Settings
from stdnet_d2.modeling.lite.box_voting import TwoBranchVoting
from stdnet_d2.modeling.stdnet.box_voting import BoxVoting, Candidates
from stdnet_d2.modeling.stdnet.regions import Regions
from stdnet_d2.modeling.targets import Targets
from stdnet_d2.modeling.tuning import FusedBlock, tune_for_inference

NARROW = "stdnet_st_pp_narrow.yaml"
CPU = torch.device("cpu")
RUNNABLE = [p for p in sorted(CONFIGS.rglob("*.yaml")) if not p.name.startswith("Base-")]


@pytest.mark.parametrize("path", RUNNABLE, ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_every_config_builds_its_model(path):
    cfg = load_config(path, ["MODEL.DEVICE", "meta"])
    with torch.device("meta"):
        assert type(build_model(cfg)).__name__ == cfg.MODEL.META_ARCHITECTURE
    assert Settings.of_config(cfg).link == (
        "_st" in path.stem
        or path.stem.startswith("lstt_planes")
        or path.stem.endswith(("_t", "lstt_lite_zoo"))
    )


@pytest.mark.parametrize("padding", ["batch", "strip"])
def test_regions_are_independent_of_one_another(build, padding):
    settings = "MODEL.STDNET.PADDING", padding, "MODEL.RESNETS.NORM", "FrozenBN"
    model = build(NARROW, *settings, "MODEL.RESNETS.STAGE_BLOCKS", [1, 1, 3, 1])[0].train()
    backbone = model.backbone
    for name, buffer in backbone.named_buffers():
        if name.endswith("bias"):
            buffer.normal_()  # so that a gap does not stay zero by luck
    regions = torch.randn(4, 32, 8, 8)
    alone = torch.cat([backbone.res4(region[None]) for region in regions])
    torch.testing.assert_close(model.late(regions, backbone), alone, atol=1e-4, rtol=1e-4)


def test_the_strips_zeros_enter_batch_statistics(build):
    regions, means = torch.rand(5, 32, 8, 8), {}
    for padding in ("batch", "strip"):
        torch.manual_seed(0)
        model = build(NARROW, "MODEL.STDNET.PADDING", padding)[0].train()
        model.late(regions, model.backbone)
        means[padding] = model.backbone.res4[0].conv1.norm.running_mean
    torch.testing.assert_close(means["strip"], means["batch"] * 40 / 44)


def test_overlapping_cores_share_out_their_cells():
    regions = Regions(torch.randint(2, (30,)), torch.randint(12, (30, 2)), 8)
    image = regions.image[:, None, None].expand(-1, 25, 1)
    cells = torch.cat([image, regions.core_cells()], dim=2)
    owned = cells[regions.owned_cells()]
    assert len(owned) == len(owned.unique(dim=0)) == len(cells.flatten(0, 1).unique(dim=0))


def anchors_of(regions):
    centres = (regions.core_cells() + 0.5) * 4
    return torch.cat([centres - 6, centres + 6], dim=2)


def test_a_tiny_box_gets_one_anchor_and_a_distant_region_none(build, sample):
    rpn = build(NARROW)[0].proposal_generator
    regions = Regions(torch.tensor([0, 0]), torch.tensor([[5, 5], [18, 18]]), 8)
    targets = Targets.of([sample([[20, 20, 23, 23]])], CPU)
    labels, goals = rpn.label_anchors(anchors_of(regions), regions, targets)
    assert (labels == 1).sum(1).tolist() == [1, 0]
    assert goals[labels == 1].tolist() == [[20, 20, 23, 23]]


@pytest.mark.parametrize("kind", ["ignored", "boxes"], ids=["ignore region", "oversized object"])
def test_no_stage_takes_negatives_from(build, sample, kind):
    model, _ = build(NARROW)
    area = [8.0, 8, 48, 80]
    targets = Targets.of([sample(**{kind: [area]})], CPU, max_side=32)

    logits = torch.zeros(1, 24, 24, requires_grad=True)
    (gradient,) = torch.autograd.grad(model.rcn.loss(logits, targets), logits)
    inside = torch.zeros(24, 24, dtype=torch.bool)
    inside[2:20, 2:12] = True
    assert torch.equal(gradient[0] == 0, inside)

    regions = Regions(torch.tensor([0]), torch.tensor([[13, 10]]), 8)
    anchors = anchors_of(regions)
    touching = pairwise_iou(Boxes(anchors[0]), Boxes([area]))[:, 0] > 0
    assert 0 < touching.sum() < 25
    labels, _ = model.proposal_generator.label_anchors(anchors, regions, targets)
    assert labels[0].tolist() == torch.where(touching, -1, 0).tolist()
    labels, _ = model.roi_heads.label_boxes(anchors[0], regions.image.repeat(25), targets, 0.5)
    assert labels.tolist() == torch.where(touching, -1, 2).tolist()


@pytest.mark.parametrize(
    "labels", [{}, {"ignored": [[0, 0, 96, 96]]}, {"boxes": [[0, 0, 5, 5], [90, 91, 96, 96]]}]
)
@pytest.mark.parametrize("heads", ["STDnetROIHeads", "STDnetCascadeROIHeads"])
def test_any_batch_gives_every_weight_a_finite_gradient(build, sample, labels, heads):
    model, _ = build(NARROW, "MODEL.ROI_HEADS.NAME", heads)
    sum(model([sample(**labels), sample(**labels)]).values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_the_baselines_take_no_negatives_from_ignore_regions(build, sample):
    narrow = (
        "MODEL.RESNETS.DEPTH",
        18,
        "MODEL.RESNETS.RES2_OUT_CHANNELS",
        64,
        "MODEL.RESNETS.NORM",
        "BN",
    )
    model, _ = build("UAVDT/fpn_t.yaml", *narrow, "MODEL.FPN.OUT_CHANNELS", 16)
    assert model([sample()])["loss_rpn_cls"] > 0.1
    losses = model([sample(ignored=[[-999, -999, 999, 999]])])
    assert losses["loss_rpn_cls"] == losses["loss_cls"] == 0


def test_box_voting_averages_the_boxes_that_nms_removes():
    boxes = torch.tensor([[10.0, 10, 20, 20], [11, 10, 21, 20], [50, 50, 56, 56], [-9, 0, -1, 8]])
    probabilities = torch.tensor([[0.5, 0.25], [0.05, 0.2], [0.1, 0.4], [0.9, 0.0]])
    candidates = Candidates(boxes, probabilities, torch.arange(4))
    found = BoxVoting(0.01, 0.5, 0.5, 100, True)(candidates, (64, 64))
    assert found.boxes.tolist() == [[10.25, 10, 20.25, 20], [50, 50, 56, 56]]
    assert (found.scores.tolist(), found.classes.tolist()) == ([0.75, 0.5], [0, 1])
    assert BoxVoting(0.15, 0.5, 0.5, 100, False)(candidates, (64, 64)).classes.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("side", "score", "region", "kept"),
    [(30, 0.3, -1, 1), (30, 0.9, -1, 2), (60, 0.3, -1, 2), (30, 0.3, 1, 2)],
)
def test_only_a_small_weaker_coarse_box_around_another_is_dropped(side, score, region, kept):
    boxes = torch.tensor([[10.0, 10, 20, 20], [0, 0, side, side]])
    candidates = Candidates(boxes, torch.tensor([[0.8], [score]]), torch.tensor([0, region]))
    assert len(TwoBranchVoting(0.1, 0.3, 1, 100, True, 40)(candidates, (64, 64)).boxes) == kept


@pytest.mark.parametrize("bottleneck", [True, False])
@pytest.mark.parametrize("norm", ["BN", "FrozenBN"])
def test_tuned_layers_equal_plain_ones(build, bottleneck, norm):
    settings = "MODEL.RESNETS.BOTTLENECK", bottleneck, "MODEL.RESNETS.NORM", norm
    model = build(NARROW, *settings, "MODEL.RESNETS.STAGE_BLOCKS", [2, 2, 2, 1])[0].eval()
    for name, tensor in model.state_dict().items():
        if ".norm." in name and tensor.is_floating_point():
            tensor.uniform_(0.5, 1.0)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    tuned = tune_for_inference(model, "fp32")
    assert isinstance(tuned.backbone.res4[0], FusedBlock)
    with torch.no_grad():
        for size in ((37, 61), (64, 32)):
            image = torch.randn(1, 3, *size)
            late = [m.late(m.backbone(image)["res3"], m.backbone) for m in (tuned, model)]
            torch.testing.assert_close(*late, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(model.state_dict(), before)
