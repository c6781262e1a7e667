import re
import shlex
import shutil
import signal
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from detectron2.modeling import build_model
from torch import nn

from stdnet_d2 import Trainer, load_config
from stdnet_d2.cli import main
from stdnet_d2.cli import train as command_line
from stdnet_d2.data.selection import load_with_frames
from stdnet_d2.engine import clock, object_sizes
from stdnet_d2.engine.checkpoints.checkpointer import Checkpointer, read_checkpoint, stored_config
from stdnet_d2.engine.detector import load_detector
from stdnet_d2.engine.fine_tuning import choice, judge, recipe, run
from stdnet_d2.engine.fine_tuning.hold_out import count_objects, hold_out, shares_a_video, stretches
from stdnet_d2.engine.fine_tuning.judge import Judge, Verdict
from stdnet_d2.engine.fine_tuning.namer_choice import keep_best_namer
from stdnet_d2.errors import InputError
from stdnet_d2.evaluation import score_centres
from stdnet_d2.inference import load_pipeline
from stdnet_d2.structures import BoxTable, Dataset, Video


def dataset_of(lengths, every=1, classes=None):
    """Videos with one object on every labelled frame."""
    videos = []
    for number, length in enumerate(lengths):
        labelled = list(range(0, length, every))
        labels = BoxTable.of(
            labelled, [[1, 1, 5, 5]] * len(labelled), classes[number] if classes else 0
        )
        frames = SimpleNamespace(indices=range(length))
        videos.append(Video(f"v{number}", labels, frames, labelled=labelled if every > 1 else None))
    return Dataset("data", ("a", "b"), tuple(videos), "")


def frames_of(videos):
    return {
        (video.name.split()[0], index)
        for video in videos
        for index in (video.frames.indices if video.labelled is None else video.labelled)
    }


def test_a_hold_out_splits_the_labelled_frames_and_costs_little():
    rng = np.random.default_rng(0)
    for _ in range(100):
        every = int(rng.choice([1, 15]))
        lengths = every * rng.integers(10, rng.choice([30, 300]), rng.choice([1, 2, 5, 20]))
        dataset = dataset_of(lengths, every)
        kept, held = (part.videos for part in hold_out(dataset))
        assert frames_of(kept) | frames_of(held) == frames_of(dataset.videos)
        assert not frames_of(kept) & frames_of(held)
        assert (count_objects(kept), count_objects(held)) == (
            len(frames_of(kept)),
            len(frames_of(held)),
        )
        assert 0.05 < count_objects(held) / count_objects(dataset.videos) < 0.25
        parts = stretches(dataset)
        assert frames_of(parts) == frames_of(dataset.videos)
        assert count_objects(parts) == count_objects(dataset.videos)


def test_many_videos_are_held_out_whole_and_few_by_their_ends():
    kept, held = hold_out(dataset_of([40] * 9))
    assert not {v.name for v in kept.videos} & {v.name for v in held.videos}
    assert hold_out(dataset_of([25]))[1].videos[0].labelled == [22, 23, 24]


@pytest.mark.parametrize("length", [1, 40], ids=["stills", "videos"])
def test_the_only_video_of_a_class_is_trained_on(length):
    for rare in range(8):
        dataset = dataset_of([length] * 8, classes=[int(n == rare) for n in range(8)])
        kept, held = hold_out(dataset)
        assert held.videos and dataset.videos[rare] in kept.videos


def test_one_labelled_frame_cannot_be_split():
    with pytest.raises(InputError, match="two or more frames"):
        hold_out(dataset_of([1]))


@pytest.mark.parametrize(
    ("scores", "objects", "kept"),
    [
        ({0: 50, 7: 70, 10: 80}, 500, 10),
        ({0: 50, 7: 85, 10: 80}, 500, 7),
        ({0: 81, 7: 70, 10: 80}, 500, 0),
        ({0: 88, 7: 99, 10: 100}, 500, 7),  # the blend forgets less
        ({0: 50, 7: 74, 10: 82}, 17, 7),  # one object in 17 proves nothing
        ({0: 100, 7: 50, 10: 75}, 4, 7),
        ({0: 100, 7: 25, 10: 25}, 4, 0),
    ],
)
def test_the_best_weights_are_kept(scores, objects, kept):
    best = chosen({weight: (score, None) for weight, score in scores.items()}, objects, False)
    assert best.weights["weight"].item() == pytest.approx(kept)
    assert best.verdict.finding == scores[kept]


@pytest.mark.parametrize(
    ("blend", "trained", "kept"),
    [
        ((72, None), (93, None), 7),  # a lead that may be known by heart
        ((40, None), (93, None), 10),  # the blend has failed
        ((72, 65), (93, 84), 7),  # both name as well
        ((95, 60), (98, 90), 10),  # the blend names worse
    ],
)
def test_frames_of_the_trained_clips_seldom_speak_against_the_blend(blend, trained, kept):
    best = chosen({0: (30, None), 7: blend, 10: trained}, 500, same_clips=True)
    assert best.weights["weight"].item() == pytest.approx(kept)


def chosen(scores, objects, same_clips):
    """Among a weight that starts at 0, is trained to 10, and has `scores` on the way."""

    class ByWeight(SimpleNamespace):
        def __call__(self, _, model):
            return Verdict(*scores[round(model.weight.item(), 4)], 0.5)

    model = nn.Linear(1, 1, bias=False)
    nn.init.constant_(model.weight, 10)
    judge, start = ByWeight(classes=("a",), objects=objects), {"weight": torch.zeros(1, 1)}
    return choice.best_weights(judge, None, model, start, Verdict(*scores[0], 0.5), same_clips)


@pytest.mark.parametrize(("videos", "shared"), [(2, True), (8, False)])
def test_few_videos_are_both_trained_and_scored_on(videos, shared):
    assert shares_a_video(*hold_out(dataset_of([40] * videos))) == shared


def test_a_judge_short_of_time_scores_the_same_few_frames_each_time(fixed_weights, clips):
    cfg, dataset = stored_config(fixed_weights), load_with_frames(str(clips / "val"))
    model, hurried = load_detector(cfg), Judge(dataset, dataset.classes, seconds=0)
    assert hurried.frames == 24
    first = hurried(cfg, model)
    assert hurried.frames == 12 and hurried(cfg, model) == first
    assert first.finding > 10 and first.threshold != cfg.TEST.SCORE_THRESHOLD


@pytest.fixture
def fine_tune(tmp_path, monkeypatch, capsys):
    """Runs the command on a clock on which a step takes ten seconds, and all else none."""
    now, step = [0.0], Trainer.run_step

    def ten_seconds(trainer):
        now[0] += 10
        step(trainer)

    monkeypatch.setattr(Trainer, "run_step", ten_seconds)
    for module in command_line, run, judge, clock:
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now[0]))

    def call(data, start, *more):
        named = "--data", data, "--from", start, "--minutes", 1, "--output", tmp_path / "run"
        main(["train", *map(str, [*named, *more, "SOLVER.IMS_PER_BATCH", 2, "SEED", 0])])
        return capsys.readouterr().out, now[0]

    return call


@pytest.fixture
def dense_start(tmp_path):
    """An untrained model of the one class `object`, whose stored recipe would not fit a laptop."""
    cfg = load_config("stdnet_st_dense_zoo.yaml", ["OUTPUT_DIR", str(tmp_path)])
    cfg.DATASETS.CLASSES = ["object"]
    Checkpointer(build_model(cfg), cfg).save("start")
    return tmp_path / "start.pth"


def test_a_model_takes_on_the_users_classes_in_the_time_given(
    fine_tune, dense_start, tiny, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    data = shutil.copytree(tiny / "train", tmp_path / "data")
    (data / "labels.txt").write_text("vehicle\nbird\nobject\n")  # nothing has the last
    printed, seconds = fine_tune(data, dense_start, "SOLVER.MAX_ITER", 100)
    assert seconds == 60
    assert re.search(r"before +after\n.*\nAPc, all classes as one +\d.*\nAPc by class +- ", printed)
    cfg = stored_config("run/model_final.pth")
    assert (cfg.DATASETS.CLASSES, cfg.INPUT.TRAINED_FRAME_SIZE) == (["vehicle", "bird"], [128, 96])
    assert f"threshold {cfg.TEST.SCORE_THRESHOLD:.2f}" in printed
    exported = load_pipeline("run/model_final.onnx")
    assert (exported.classes, exported.threshold) == (("vehicle", "bird"), cfg.TEST.SCORE_THRESHOLD)
    main(shlex.split(printed.partition("Next: stdnet-d2 ")[2]))
    assert list(tmp_path.glob("output/detections/clip01*"))
    with pytest.raises(SystemExit, match="holds an earlier run"):
        fine_tune(tiny / "train", dense_start)


@pytest.mark.parametrize(
    ("native", "overrides", "expected"),
    [(True, [], True), (False, [], False), (True, ["SOLVER.AMP.ENABLED", "False"], False)],
)
def test_bf16_is_used_where_it_is_native(native, overrides, expected, dense_start, monkeypatch):
    monkeypatch.setattr(recipe, "has_native_bf16", lambda _: native)
    assert recipe.configs_for(str(dense_start), overrides, None)[1].SOLVER.AMP.ENABLED is expected


@pytest.mark.parametrize(
    ("sides", "frame_side", "warned"),
    [
        ([6] * 9 + [150], 0, False),
        ([150] * 10, 320, False),
        ([16] * 3 + [120] * 7, 500, False),
        ([6] * 3 + [150] * 7, 0, True),
    ],
)
def test_frames_shrink_for_large_objects_unless_small_ones_would_vanish(
    sides, frame_side, warned, monkeypatch
):
    warnings = []
    monkeypatch.setattr(object_sizes.logger, "warning", lambda *args: warnings.append(args))
    labels = BoxTable.of([0] * len(sides), [[0, 0, side, side / 2] for side in sides], 0)
    dataset = SimpleNamespace(videos=(SimpleNamespace(labels=labels, size=(1000, 600)),))
    cfg = load_config("stdnet_st_dense.yaml")
    object_sizes.shrink_for_large_objects(cfg, dataset)
    object_sizes.warn_of_large_objects(cfg, dataset)
    assert (cfg.INPUT.MAX_FRAME_SIDE, bool(warnings)) == (frame_side, warned)


def test_a_ruinous_run_keeps_the_starting_weights(
    fine_tune, fixed_weights, clips, tmp_path, monkeypatch
):
    monkeypatch.setattr(run, "can_export", lambda _: False)
    data = shutil.copytree(clips / "val", tmp_path / "data")
    (data / "labels.txt").write_text("drone\nbird\nhelicopter\nairplane\n")  # in another order
    ruin = "SOLVER.BASE_LR", 3.0, "SOLVER.WARMUP_ITERS", 0
    printed, _ = fine_tune(data, fixed_weights, "--val", data, *ruin)
    assert "Kept the starting weights" in printed
    before, after = map(read_checkpoint, (fixed_weights, tmp_path / "run/model_final.pth"))
    assert after["classes"] == before["classes"]
    torch.testing.assert_close(dict(after["model"]), dict(before["model"]), atol=0, rtol=0)


def test_classes_that_only_movement_tells_apart_are_learnt(fine_tune, flights, tmp_path):
    settings = "--val", flights / "val", "SOLVER.BASE_LR", 1e-12, "SOLVER.MAX_ITER", 100
    printed, _ = fine_tune(flights / "train", "stdnet_st_lite", *settings)
    assert "named by look and movement" in printed
    val = load_with_frames(str(flights / "val"))
    for suffix in "onnx", "pth":
        pipeline = load_pipeline(tmp_path / f"run/model_final.{suffix}")
        runs = {v.name: pipeline.run(v.frames.read(), live=False, fps=30) for v in val.videos}
        found = {name: BoxTable.concat([r.boxes for r in run]) for name, run in runs.items()}
        assert score_centres(val, found).ap > 90


@pytest.mark.parametrize(
    ("own", "merits", "kept"),
    [([], [70, 60], []), ([], [70, 70], []), ([1.0], [5, 5, 5], [1.0]), ([1.0], [5, 6, 7], [2.0])],
)
def test_a_new_namer_is_kept_only_if_it_scores_better(own, merits, kept):
    cfg = load_config("stdnet_st_dense.yaml", ["MODEL.LINKING.NAMER", str(own)])
    verdicts = [Verdict(90, merit, 0.5) for merit in merits]
    fixed = SimpleNamespace(with_each_namer=lambda *_: verdicts)
    assert keep_best_namer(fixed, cfg, None, [2.0]).by_class == max(merits)
    assert kept == cfg.MODEL.LINKING.NAMER


def test_ctrl_c_keeps_what_has_been_learnt(fine_tune, dense_start, tiny, tmp_path, monkeypatch):
    steps = count(1)
    monkeypatch.setattr(run, "can_export", lambda _: False)
    monkeypatch.setattr(
        Trainer, "before_step", lambda _: next(steps) == 2 and signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(SystemExit, match="130"):
        fine_tune(tiny / "train", dense_start, "SOLVER.MAX_ITER", 100)
    assert next(steps) == 3 and stored_config(tmp_path / "run/model_final.pth").DATASETS.CLASSES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--minutes 1", "go with --data"),
        ("--data a --resume", "one new run"),
        ("--data a --minutes nan", "above 0"),
        ("--data a MODEL.WEIGHTS b", "use --from"),
        ("--data a --from b.onnx", "cannot be trained"),
        ("--data a --device gpu", "choose cpu or cuda"),
        ("--data nowhere", "no such file"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(
    arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main(["train", *arguments.split()])
    assert not list(tmp_path.iterdir())
