import weakref

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes

from stdnet_d2.inference.references import ReferenceSampler
from stdnet_d2.modeling.lstt.decoder import Prediction
from stdnet_d2.modeling.lstt.set_loss import SetLoss
from stdnet_d2.modeling.lstt.window import Frame, LongTermFrame, Window, with_references
from stdnet_d2.modeling.targets import Targets
from stdnet_d2.modeling.tuning import tune_for_inference

VIDEO, IMAGES = "lstt_lite.yaml", "lstt_lite_images.yaml"
KEEP_ALL = "MODEL.ROI_HEADS.SCORE_THRESH_TEST", -1.0, "MODEL.LSTT.NUM_QUERIES", 12
QUERY_KINDS = pytest.mark.parametrize("selection", [True, False], ids=["selected", "learned"])
SWITCHES = [
    (),
    ("MODEL.LSTT.SAMPLER", "uniform"),
    ("MODEL.LSTT.SAMPLER", "random"),
    ("MODEL.LSTT.LONG_TERM_FRAMES", 0),
    ("MODEL.LSTT.MOTION_OFFSETS", False),
    ("MODEL.LSTT.SHORT_TERM_POSITIONS", False),
    ("MODEL.LSTT.LONG_TERM_POSITIONS", True),
]


def shaken(model):
    """As if trained: no layer is left at zero."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.03)
    return model.eval()


def video(length):
    return list(torch.randint(256, (length, 3, 48, 64), dtype=torch.uint8))


def windows(cfg, frames, live=False):
    inputs, sampler = [{"image": image} for image in frames], ReferenceSampler.for_config(cfg)
    return with_references(inputs, sampler, live, preview=inputs) if sampler else inputs


def stream(model, cfg, frames, live=False):
    with torch.no_grad():
        return [model([frame])[0]["instances"] for frame in windows(cfg, frames, live)]


def assert_same(a, b):
    assert len(a) == len(b) > 0
    torch.testing.assert_close(a.scores, b.scores)
    torch.testing.assert_close(a.pred_boxes.tensor, b.pred_boxes.tensor, atol=1e-3, rtol=0)


def with_training_references(sample):
    return {
        **sample,
        "references": [sample["image"].roll(n, 2) for n in (1, 2, 9)],
        "short_distances": (1, -3),
    }


@QUERY_KINDS
def test_a_fresh_lstt_reproduces_its_single_frame_checkpoint(build, selection):
    settings = *KEEP_ALL, "MODEL.LSTT.QUERY_SELECTION", selection
    base, base_cfg = build(IMAGES, *settings)
    model, cfg = build(VIDEO, *settings)
    assert not model.load_state_dict(shaken(base).state_dict(), strict=False).unexpected_keys
    frames = video(5)
    for pair in zip(stream(model.eval(), cfg, frames), stream(base, base_cfg, frames), strict=True):
        assert_same(*pair)


@pytest.mark.parametrize(
    ("length", "live", "settings"),
    [
        *((length, live, ()) for length in (1, 2, 20) for live in (False, True)),
        (20, False, ("MODEL.LSTT.QUERY_SELECTION", False)),
        *((20, False, switch) for switch in SWITCHES[1:]),
    ],
)
def test_cached_streaming_equals_recomputing_every_reference(build, length, live, settings):
    model, cfg = build(VIDEO, *KEEP_ALL, "MODEL.LSTT.LONG_TERM_FRAMES", 2, *settings)
    model, frames, sampler = shaken(model), video(length), ReferenceSampler.for_config(cfg)
    passes = []
    hook = model.backbone.register_forward_hook(lambda *_: passes.append(1))
    streamed = stream(model, cfg, frames, live)
    hook.remove()
    assert len(passes) == length
    for t in {0, length // 2, length - 1}:
        positions = sampler.positions(t, t if live else length - 1, np.random.default_rng(t))
        short = [Frame(frames[p]) for p in positions[:6]]
        own, *long = (LongTermFrame(Frame(frames[p])) for p in (t, *positions[6:]))
        fresh = Window(Frame(frames[t]), own, short, (positions[:6] - t).tolist(), long)
        assert_same(streamed[t], model([{"image": frames[t], "window": fresh}])[0]["instances"])


def test_only_recorded_video_looks_ahead(build):
    model, cfg = build(VIDEO, *KEEP_ALL)
    model, frames = shaken(model), video(4)
    changed = frames[:3] + video(1)
    assert_same(stream(model, cfg, frames, live=True)[2], stream(model, cfg, changed, live=True)[2])
    assert not torch.equal(
        stream(model, cfg, frames)[2].scores, stream(model, cfg, changed)[2].scores
    )


@pytest.mark.parametrize("switch", SWITCHES[1:], ids=lambda switch: f"{switch[0]}={switch[1]}")
def test_each_switch_of_tables_3_and_4_changes_the_result(build, switch):
    (full, full_cfg), (model, cfg) = build(VIDEO, *KEEP_ALL), build(VIDEO, *KEEP_ALL, *switch)
    shaken(model).load_state_dict(shaken(full).state_dict(), strict=False)
    frames = video(7)
    assert not torch.equal(
        stream(model, cfg, frames)[3].scores, stream(full, full_cfg, frames)[3].scores
    )


@pytest.mark.parametrize("live", [False, True])
def test_only_frames_within_reach_keep_their_features(build, live):
    model, cfg = build(VIDEO, *KEEP_ALL, "MODEL.LSTT.LONG_TERM_FRAMES", 4)  # a reach of 16
    made, held = [], []
    model.eval().encoder.register_forward_hook(lambda *call: made.append(weakref.ref(call[2])))
    for frame in windows(cfg, video(50), live):
        model([frame])
        held.append(sum(memory() is not None for memory in made))
    assert 5 <= max(held) <= (5 if live else 5 + 16)


def test_a_change_of_frame_size_starts_afresh(build):
    model, cfg = build(VIDEO, *KEEP_ALL)
    model, first, second = shaken(model), video(3), [image[:, :32] for image in video(2)]
    apart = stream(model, cfg, first) + stream(model, cfg, second)
    for pair in zip(stream(model, cfg, first + second), apart, strict=True):
        assert_same(*pair)


def test_a_still_image_needs_no_stream(build):
    model, cfg = build(VIDEO, *KEEP_ALL)
    model, frames = shaken(model), video(1)
    with torch.no_grad():
        assert_same(
            model([{"image": frames[0], "frame_id": 0}])[0]["instances"],
            stream(model, cfg, frames)[0],
        )


def test_tuning_keeps_the_result(build):
    model, cfg = build(VIDEO, *KEEP_ALL, "MODEL.LSTT.QUERY_SELECTION", False)
    model, frames = shaken(model), video(2)
    plain = stream(model, cfg, frames)[0]
    assert_same(stream(tune_for_inference(model, "fp32"), cfg, frames)[0], plain)
    half = stream(tune_for_inference(model, "bf16"), cfg, frames)[0]
    assert half.pred_boxes.tensor.dtype == torch.float32
    torch.testing.assert_close(half.scores, plain.scores, atol=2e-3, rtol=0)


@QUERY_KINDS
@pytest.mark.parametrize("boxes", [[], [[4, 4, 12, 10], [0, 0, 64, 60]]], ids=["empty", "objects"])
@pytest.mark.parametrize("mixed", [False, True], ids=["fp32", "bf16"])
def test_a_video_step_gives_every_weight_a_finite_gradient(build, sample, selection, boxes, mixed):
    model, _ = build(VIDEO, "MODEL.LSTT.QUERY_SELECTION", selection)
    with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
        losses = model([with_training_references(sample(boxes, size=64)) for _ in range(2)])
    sum(losses.values()).backward()
    assert [
        n for n, p in model.named_parameters() if p.grad is None or not p.grad.isfinite().all()
    ] == []


def test_ignore_regions_give_no_loss(build, sample):
    model, _ = build(IMAGES)
    assert sum(model([sample(), sample()]).values()) > 0
    assert sum(model([sample(ignored=[[0, 0, 96, 96]])] * 2).values()) == 0


def test_matching_and_losses_equal_transformers(sample):
    from transformers.loss.loss_deformable_detr import (
        DeformableDetrHungarianMatcher,
        DeformableDetrImageLoss,
    )

    corner = torch.rand(2, 4, 2) * 60
    corners = torch.cat([corner, corner + 4 + torch.rand(2, 4, 2) * 30], dim=2)
    inputs = [sample(corners[0].tolist()), sample(corners[1, :2].tolist())]
    inputs[0]["instances"].gt_classes[1] = 2
    logits, boxes = torch.randn(2, 20, 3), torch.rand(2, 20, 4) * 0.5 + 0.1
    ours = SetLoss()(
        [Prediction(logits, boxes)], Targets.of(inputs, logits.device), torch.full((4,), 96.0)
    )

    def labels(instances):
        box: Boxes = instances.gt_boxes
        centred = torch.cat([box.get_centers(), box.tensor[:, 2:] - box.tensor[:, :2]], dim=1)
        return {"class_labels": instances.gt_classes, "boxes": centred / 96}

    oracle = DeformableDetrImageLoss(
        DeformableDetrHungarianMatcher(2, 5, 2), 3, 0.25, ["labels", "boxes"]
    )
    theirs = oracle(
        {"logits": logits, "pred_boxes": boxes}, [labels(x["instances"]) for x in inputs]
    )
    expected = [2 * theirs["loss_ce"], 5 * theirs["loss_bbox"], 2 * theirs["loss_giou"]]
    torch.testing.assert_close(list(ours.values()), expected)
