"""Every way to score a model gives the same scores, also where few frames are labelled."""

import json
import logging
import shutil

import cv2
import numpy as np
import pytest
from detectron2.evaluation import inference_on_dataset

import stdnet_d2
from stdnet_d2.cli import main
from stdnet_d2.data.scenes import Chance, Scene
from stdnet_d2.engine.detector import ExportedModel, fastest_form, load_detector, resolve_config
from stdnet_d2.model_zoo import find_checkpoint


@pytest.fixture
def sparse(tmp_path, film):
    """A clip with every 15th frame labelled."""
    root, scene = tmp_path / "data", Scene(Chance(3), (96, 64), empty=True)
    (root / "videos/clip").mkdir(parents=True)
    (root / "annotations").mkdir()
    for t, frame in enumerate(film(31, (96, 64))):
        image = cv2.add(scene.film(t)[0] // 4, frame)
        cv2.imwrite(str(root / f"videos/clip/{t + 1:04d}.png"), image)
    rows = [f"{t + 1},1,{14 + 2 * t},14,12,12,1,1,1\n" for t in (0, 15, 30)]
    (root / "annotations/clip.txt").write_text("".join(rows))
    (root / "labels.txt").write_text("object\n")
    (root / "labelled.txt").write_text("1-31/15\n")
    return root


@pytest.fixture
def dense(tmp_path):
    """The zoo's checkpoint, away from its ONNX file."""
    return shutil.copy(find_checkpoint("stdnet_st_lite"), tmp_path / "dense.pth")


def scores_of(path):
    scores = json.loads(path.read_text())
    return {key: v for key, v in scores.get("bbox", scores).items() if isinstance(v, float)}


@pytest.mark.parametrize("kind", ["zoo", "lite", "lstt", "dense", "resized"])
def test_eval_only_equals_detect_then_evaluate(kind, sparse, fixed_weights, dense, tmp_path):
    models = {"zoo": "stdnet_st_lite", "lstt": "lstt_lite", "dense": dense}
    model, run, found = models.get(kind, fixed_weights), tmp_path / "run", tmp_path / "found"
    settings = ["INPUT.TRAINED_FRAME_SIZE", "[48, 32]"] * (kind == "resized")
    common = "--device", "cpu", "--output"
    for words in (
        [
            "train",
            "--eval-only",
            *common,
            run,
            "MODEL.WEIGHTS",
            model,
            "DATASETS.TEST",
            sparse,
            *settings,
        ],
        [
            "detect",
            sparse / "videos",
            "--model",
            model,
            *common,
            found,
            *["--set"] * bool(settings),
            *settings,
        ],
        ["evaluate", sparse, found, "--json", tmp_path / "scores.json"],
    ):
        main([*map(str, words)])
    tested = scores_of(run / "inference/scores.json")
    assert tested["APc"] > 0 and tested == pytest.approx(scores_of(tmp_path / "scores.json"))
    rows = (np.loadtxt(f / "clip.txt", delimiter=",") for f in (found, run / "inference/results"))
    np.testing.assert_allclose(*rows, atol=0.002)


@pytest.mark.parametrize("kind", ["lite", "lstt", "dense"])
def test_detectron2s_own_loop_scores_as_the_trainer_does(
    kind, sparse, fixed_weights, dense, tmp_path
):
    cfg = resolve_config({"lstt": "lstt_lite", "dense": dense}.get(kind, fixed_weights))
    cfg.TEST.PRECISION, cfg.DATASETS.TEST, cfg.OUTPUT_DIR = "plain", (str(sparse),), str(tmp_path)
    model = load_detector(cfg)
    loader = stdnet_d2.build_video_test_loader(cfg, str(sparse))
    stock = inference_on_dataset(model, loader, stdnet_d2.VideoEvaluator(cfg, str(sparse)))
    assert len(loader) == 31 and stock["bbox"]["APc"] > 0
    np.testing.assert_equal(stock, stdnet_d2.Trainer.test(cfg, model))


def test_a_loader_without_a_model_says_that_it_cannot_choose_the_scale(sparse, dense, caplog):
    cfg = resolve_config(dense)
    cfg.INPUT.TRAINED_FRAME_SIZE = [48, 32]
    logging.getLogger("stdnet_d2.inference.scale").addHandler(caplog.handler)
    (first,) = next(iter(stdnet_d2.build_video_test_loader(cfg, str(sparse))))
    logging.getLogger("stdnet_d2.inference.scale").removeHandler(caplog.handler)
    assert first["image"].shape == (8, 32, 48) and (first["height"], first["width"]) == (64, 96)
    assert "scale 0.5, untried" in caplog.text


def test_the_zoos_onnx_file_does_not_stand_in_for_weights_that_have_changed():
    cfg = resolve_config("stdnet_st_lite")
    cfg.MODEL.DEVICE = "cpu"
    model = load_detector(cfg)
    assert isinstance(fastest_form(model, cfg), ExportedModel)
    model.head.locate.bias.data += 1
    assert not isinstance(fastest_form(model, cfg), ExportedModel)
