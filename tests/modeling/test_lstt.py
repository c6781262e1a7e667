import weakref

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes

from stdnet_d2.engine.optimizer import build_optimizer
from stdnet_d2.inference.references import ReferenceSampler
from stdnet_d2.modeling.lstt.decoder import Prediction
from stdnet_d2.modeling.lstt.set_loss import SetLoss
from stdnet_d2.modeling.lstt.window import Frame, LongTermFrame, Window, with_references
from stdnet_d2.modeling.targets import Targets
from stdnet_d2.modeling.tuning import tune_for_inference

VIDEO, IMAGES = "lstt_lite.yaml", "lstt_lite_images.yaml"
KEEP_ALL = "MODEL.ROI_HEADS.SCORE_THRESH_TEST", -1.0, "MODEL.LSTT.NUM_QUERIES", 12
PAPERS_FORM = "MODEL.LSTT.AGGREGATION_LAYERS", 2, "MODEL.LSTT.MOTION_INPUT", "maps"
PAPERS_FORM += "MODEL.LSTT.SIGNED_TIME", True
QUERY_KINDS = pytest.mark.parametrize("selection", [True, False], ids=["selected", "learned"])
SWITCHES = [
    (),
    ("MODEL.LSTT.SAMPLER", "uniform"),
    ("MODEL.LSTT.SAMPLER", "random"),
    ("MODEL.LSTT.LONG_TERM_FRAMES", 0),
    ("MODEL.LSTT.MOTION_OFFSETS", False),
    ("MODEL.LSTT.SHORT_TERM_POSITIONS", False),
    ("MODEL.LSTT.LONG_TERM_POSITIONS", True),
    ("MODEL.LSTT.AGGREGATION_LAYERS", 2),
    ("MODEL.LSTT.MOTION_INPUT", "maps"),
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
    settings = *KEEP_ALL, "MODEL.LSTT.QUERY_SELECTION", selection, *PAPERS_FORM * (not selection)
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
    model, _ = build(VIDEO, "MODEL.LSTT.QUERY_SELECTION", selection, *PAPERS_FORM * (not selection))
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


@pytest.mark.parametrize("preview", [True, False])
def test_the_papers_sampler_reaches_the_far_parts_of_a_video(preview):
    inputs = [{"image": torch.tensor(position)} for position in range(1000)]
    sampler, seen = ReferenceSampler(whole_video=True), []
    for frame in with_references(inputs, sampler, False, inputs if preview else None):
        seen.append([far.frame.image.item() for far in frame["window"].long])
    middle = np.array(seen[480:520]) - np.arange(480, 520)[:, None]
    assert middle.min() < -400
    assert middle.max() > 400 if preview else middle.max() <= sampler.reach


def test_a_frame_from_beyond_the_windows_reach_changes_the_papers_result(build):
    near = "MODEL.LSTT.SHORT_TERM_FRAMES", 2, "MODEL.LSTT.LONG_TERM_FRAMES", 2  # a reach of 2
    frames = video(12)
    changed = frames[:3] + video(9)
    for whole_video in True, False:
        model, cfg = build(VIDEO, *KEEP_ALL, *near, "MODEL.LSTT.WHOLE_VIDEO", whole_video)
        shaken(model)
        first, second = (stream(model, cfg, x)[0].scores for x in (frames, changed))
        assert torch.equal(first, second) != whole_video


def test_a_caller_may_fill_one_array_with_every_frame(build):
    model, cfg = build(VIDEO, *KEEP_ALL)
    model, frames, array = shaken(model), video(3), video(1)[0]
    refilled = ({"image": array.copy_(image)} for image in frames)
    found = model(list(with_references(refilled, ReferenceSampler.for_config(cfg), live=False)))
    assert_same(found[0]["instances"], stream(model, cfg, frames)[0])


def test_the_papers_offsets_are_one_convolution_over_the_concatenated_maps(build):
    model, _ = build(VIDEO, "MODEL.LSTT.MOTION_INPUT", "maps")
    motion = shaken(model).alignment.motion
    current, other = (model.encode([image]) for image in video(2))
    own, its = (x.split(motion.describe(x))[0] for x in (current, other))
    maps = torch.cat([x.split(x.cells)[0] for x in (current, other)], dim=3).permute(0, 3, 1, 2)
    expected = motion.gain * motion.conv(maps).flatten(2).mT
    torch.testing.assert_close(motion(own, its[:, None]).offsets[:, :, 0], expected)


def test_the_papers_configs_start_and_train_as_deformable_detr(build):
    small = "MODEL.LSTT.ENCODER_LAYERS", 1, "MODEL.LSTT.DECODER_LAYERS", 1
    backbone = "MODEL.BACKBONE.NAME", "build_staged_resnet_backbone"
    backbone += "MODEL.RESNETS.STAGE_CHANNELS", [16] * 4
    model, cfg = build("UAVDT/lstt_R50.yaml", *small, *backbone)
    rates = {p: g["lr"] for g in build_optimizer(cfg, model).param_groups for p in g["params"]}
    encoder, decoder = model.encoder.layers[0], model.decoder.layers[0]
    slow = encoder.attention.offsets, model.learned_queries.point, model.alignment.sampling
    assert [rates[layer.weight] for layer in slow] == pytest.approx([2e-5] * 3)
    assert rates[decoder.attention.weights.weight] == 2e-4
    for layer in encoder.attention.value, decoder.attention.output, decoder.feed_forward[2]:
        xavier = (2 / sum(layer.weight.shape)) ** 0.5
        assert layer.weight.std().item() == pytest.approx(xavier, rel=0.02)
    x = torch.randn(3, 256)
    assert not torch.equal(encoder.feed_forward(x), encoder.feed_forward(x))
    assert decoder.self_attention.attention.dropout == 0.1
