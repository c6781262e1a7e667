"""Every way to score a model gives the same scores, also where few frames are labelled."""

import json

import cv2
import pytest
from detectron2.evaluation import inference_on_dataset

import stdnet_d2
from stdnet_d2.cli import main
from stdnet_d2.data.scenes import Chance, Scene
from stdnet_d2.engine.detector import load_detector, resolve_config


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


@pytest.mark.parametrize("kind", ["lite", "lstt", "dense", "resized"])
def test_eval_only_equals_detect_then_evaluate(kind, sparse, fixed_weights, dense, tmp_path):
    model = str({"lstt": "lstt_lite", "dense": dense[0]}.get(kind, fixed_weights))
    pairs = [("TEST.PRECISION", "plain")] + [("INPUT.TRAINED_FRAME_SIZE", "[48, 32]")] * (
        kind == "resized"
    )
    cfg = resolve_config(model)
    cfg.merge_from_list(
        [*(word for pair in pairs for word in pair), "DATASETS.TEST", (str(sparse),)]
    )
    cfg.OUTPUT_DIR = str(tmp_path / "run")
    detector = load_detector(cfg)
    tested = stdnet_d2.Trainer.test(cfg, detector)["bbox"]

    settings = [word for pair in pairs for word in ("--set", *pair)]
    found, saved = tmp_path / "found", tmp_path / "scores.json"
    main(["detect", str(sparse / "videos"), "--model", model, "--output", str(found), *settings])
    main(["evaluate", str(sparse), str(found), "--json", str(saved)])
    evaluated = json.loads(saved.read_text())
    defined = {key: value for key, value in tested.items() if evaluated[key] is not None}
    assert tested["APc"] > 0 and defined == pytest.approx({key: evaluated[key] for key in defined})
    rows = [
        (folder / "clip.txt").read_text() for folder in (found, tmp_path / "run/inference/results")
    ]
    assert rows[0].count("\n") == rows[1].count("\n") > 20

    loader = stdnet_d2.build_video_test_loader(cfg, str(sparse))
    loader.model = detector if kind == "resized" else None
    stock = inference_on_dataset(detector, loader, stdnet_d2.VideoEvaluator(cfg, str(sparse)))
    assert {key: stock["bbox"][key] for key in defined} == defined
