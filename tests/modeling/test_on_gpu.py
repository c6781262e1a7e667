"""Each model gives on a GPU what it gives on a CPU."""

import copy

import pytest
import torch
from torchvision.ops import box_iou

from stdnet_d2.engine.cuda_graph import ReplayedPasses
from stdnet_d2.modeling.tuning import tune_for_inference

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
GPU = "cuda"
EVERY_BOX = "MODEL.ROI_HEADS.SCORE_THRESH_TEST 0.0 MODEL.STDNET.REGION_SCORE_THRESH 0.0"
PAPERS_LSTT = """MODEL.LSTT.QUERY_SELECTION False MODEL.LSTT.AGGREGATION_LAYERS 2
    MODEL.LSTT.MOTION_INPUT maps MODEL.LSTT.SIGNED_TIME True"""
MODELS = pytest.mark.parametrize(
    ("config", "settings"),
    [
        ("stdnet_st_pp_narrow.yaml", ""),
        ("stdnet_st_pp_narrow.yaml", "MODEL.ROI_BOX_HEAD.POOLER_TYPE ROIPool"),
        ("stdnet_st_lite.yaml", ""),
        ("lstt_lite.yaml", ""),
        ("lstt_lite.yaml", PAPERS_LSTT),
    ],
    ids=["stdnet", "stdnet-roi-pool", "lite", "lstt-lite", "lstt"],
)


@pytest.fixture
def model(build, config, settings, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model, _ = build(config, *EVERY_BOX.split(), *settings.split())
    for parameter in model.parameters():
        parameter.data += torch.randn_like(parameter) * 0.03
    return model


@MODELS
@torch.no_grad()
def test_detections_equal_the_cpus(model, sample):
    frame = {"image": sample(size=128)["image"]}
    (expected,), moved = model.eval()([frame]), copy.deepcopy(model).to(GPU)
    (output,) = tune_for_inference(moved, "fp32")([frame])
    best, found = expected["instances"][:5], output["instances"].to("cpu")
    torch.testing.assert_close(found.scores[:5], best.scores, atol=1e-3, rtol=0)
    assert box_iou(best.pred_boxes.tensor, found.pred_boxes.tensor).amax(1).min() > 0.98
    if "regions" in expected:
        assert (expected["regions"][:5] @ output["regions"].cpu().T).amax(1).min() > 0.999
    half = tune_for_inference(moved, "bf16")([frame])[0]["instances"].to("cpu")
    torch.testing.assert_close(half.scores[:5], best.scores, atol=0.03, rtol=0)


@MODELS
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_a_training_step_gives_finite_gradients(model, sample, dtype):
    inputs = [sample([[4, 4, 12, 10], [40, 50, 46, 57]], [[70, 70, 90, 90]]), sample()]
    for x in inputs:
        x |= {"references": [x["image"].roll(n, 2) for n in (1, 2, 9)], "short_distances": (1, -3)}
    with torch.autocast(GPU, dtype, enabled=dtype != torch.float32):
        losses = model.to(GPU)(inputs)
    sum(losses.values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_a_replayed_step_gives_each_batch_its_own_gradients(build, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model = build("stdnet_st_dense.yaml")[0].train().to(GPU)

    def batch(x):
        planes = torch.randint(256, (2, 64, 64, 8), dtype=torch.uint8, device=GPU)
        objects = torch.tensor([[[x, 8, x + 6, 14, 0, 1.0]]] * 2, device=GPU)
        return {"planes": planes, "objects": objects}

    def passes(batch, model=model):
        model.zero_grad()
        sum((losses := model(batch)).values()).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    plain, replayed = copy.deepcopy(model), ReplayedPasses(passes, batch(4))
    for other in batch(20), batch(40):
        torch.testing.assert_close(replayed(other), passes(other, plain), atol=1e-3, rtol=1e-3)
        for ours, expected in zip(model.parameters(), plain.parameters(), strict=True):
            torch.testing.assert_close(ours.grad, expected.grad, atol=1e-3, rtol=1e-2)
