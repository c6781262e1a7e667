"""The shipped lite model on generated thermal scenes, and as an exported graph."""

import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import torch
from torchvision.ops import box_iou

from stdnet_d2 import VideoPredictor
from stdnet_d2.cli import main
from stdnet_d2.engine.detector import resolve_config
from stdnet_d2.video.frame_files import open_frames
from stdnet_d2.video.video_writer import video_writer

SHOWN = 0.3  # what --render draws from


@pytest.fixture(scope="module")
def predictor():
    return VideoPredictor()


def sky(seed=0, size=(320, 256), camera=0):
    """Soft clouds over a bright, textured ground."""
    rng, (width, height) = np.random.default_rng(seed), size
    clouds = rng.normal(70, 10, (height // 64 + 2, width // 64 + 6)).astype(np.float32)
    scene = cv2.resize(clouds, (width + 256, height), interpolation=cv2.INTER_CUBIC)
    scene[-40:] = cv2.GaussianBlur(rng.normal(190, 90, (40, width + 256)), (0, 0), 2)
    return scene[:, camera : camera + width]


def frame(scene, *centres, span=6):
    """With a warm aircraft of that wingspan at each centre, and sensor noise."""
    heat = np.zeros_like(scene)
    for x, y in centres:
        for axes in (span / 2, span / 12), (span / 6, span / 5):
            cv2.ellipse(heat, ((x, y), (2 * axes[0], 2 * axes[1]), 0), 170, cv2.FILLED)
    noise = np.random.default_rng(int(np.sum(centres))).normal(0, 0.7, scene.shape)
    grey = (scene + cv2.GaussianBlur(heat, (0, 0), 0.7) + noise).clip(0, 255).astype(np.uint8)
    return np.dstack([grey] * 3)


def at(instances, centre, within=4):
    near = (instances.pred_boxes.get_centers() - torch.tensor(centre)).norm(dim=1) < within
    return instances[near & (instances.scores > SHOWN)]


def followed(predictor, frames, centres):
    """The track id of the one box on the object, in each frame."""
    found = [at(i, c) for i, c in zip(predictor.detect_video(frames), centres, strict=True)]
    assert [len(boxes) for boxes in found] == [1] * len(found)
    return [boxes.track_ids.item() for boxes in found]


def test_an_object_that_stops_to_hover_keeps_its_box_and_id(predictor):
    centres = [(60 + 2 * min(n, 10), 90) for n in range(60)]
    assert len(set(followed(predictor, [frame(sky(), c) for c in centres], centres))) == 1


def test_a_still_image_gives_its_object_as_the_best_box(predictor):
    (found,) = predictor.detect_video([frame(sky(), (200, 70))])
    assert len(at(found[:1], (200, 70))) == 1


def test_a_pan_loses_no_object_and_adds_none(predictor):
    centres = [(250 - 5 * n, 80) for n in range(30)]
    frames = [frame(sky(camera=6 * n), centre) for n, centre in enumerate(centres)]
    assert len(set(followed(predictor, frames, centres))) == 1
    assert all((found.scores > 0.5).sum() <= 1 for found in predictor.detect_video(frames))


def test_after_a_cut_the_new_object_is_found_and_the_old_one_is_gone(predictor):
    centres = [(60 + n, 60) if n < 20 else (220 + n, 150) for n in range(30)]
    frames = [frame(sky(n // 20), centre) for n, centre in enumerate(centres)]
    ids = followed(predictor, frames, centres)
    assert ids[0] != ids[-1]
    for found in list(predictor.detect_video(frames))[24:]:
        assert not len(at(found, (70, 60), within=30))


def test_an_approaching_aircraft_is_followed_past_the_size_of_a_region(predictor):
    spans, scene = np.geomspace(5, 180, 80), sky(size=(640, 512))
    frames = [frame(scene, (250 + n, 200), span=span) for n, span in enumerate(spans)]
    for n, (span, found) in enumerate(zip(spans, predictor.detect_video(frames), strict=True)):
        widths = at(found, (250 + n, 200), max(4, span / 4)).pred_boxes.tensor[:, ::2].diff()
        assert (widths > 0.7 * span).any(), f"lost at {span:.0f} px"


def test_each_object_in_a_crowd_of_600_gets_one_box(predictor):
    grid = np.mgrid[20:1210:40, 20:650:32].reshape(2, -1).T
    frames = [frame(sky(size=(1280, 720)), *(grid + 2 * n).tolist()) for n in range(6)]
    *_, found = predictor.detect_video(frames)
    assert [len(at(found, centre)) for centre in (grid + 10).tolist()] == [1] * 600


@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino"])
def test_each_runtime_gives_plain_pytorchs_detections_at_any_size(runtime):
    cfg = resolve_config("stdnet_st_lite")
    cfg.TEST.PRECISION, cfg.MODEL.LINKING.ENABLED = "plain", False
    plain, exported, total = VideoPredictor(cfg), VideoPredictor(cfg, runtime), 0
    for size, count in ((320, 256), 1), ((501, 203), 40), ((64, 48), 0), ((1, 41), 0):
        for n in range(3):
            centres = [(20 + 45 * (k % 10) + n, 20 + 35 * (k // 10)) for k in range(count)]
            image = frame(sky(size=size), *centres)
            expected, found = plain(image), exported(image)
            assert len(found) == len(expected)
            if len(found):  # near ties may swap places
                iou, twin = box_iou(found.pred_boxes.tensor, expected.pred_boxes.tensor).max(1)
                assert iou.min() > 0.999
                assert torch.equal(found.pred_classes, expected.pred_classes[twin])
                torch.testing.assert_close(found.scores, expected.scores[twin], atol=1e-3, rtol=0)
            total += len(found)
    assert total >= 123


def test_the_manuals_onnx_example_gives_the_predictors_tracks(predictor, tmp_path):
    main(["export", "--output", str(tmp_path / "lite.onnx")])
    onnx.checker.check_model(tmp_path / "lite.onnx")
    with video_writer(tmp_path / "flight.mp4", (320, 256), 30) as write:
        for n in range(8):
            write(frame(sky(), (60 + 3 * n, 90), (200, 50 + 2 * n)))
    page = (Path(__file__).parents[1] / "docs/deployment.md").read_text()
    example = re.findall(r"```python\n(.*?)```", page, re.S)[-1]
    check = "import sys; assert 'torch' not in sys.modules\n"
    check += "print(np.c_[linked.boxes, linked.ids].tolist())"
    run = subprocess.run(
        [sys.executable, "-c", example + check], cwd=tmp_path, check=True, stdout=subprocess.PIPE
    )
    rows = torch.tensor(json.loads(run.stdout.splitlines()[-1]))
    *_, expected = predictor.detect_video(
        image for _, image in open_frames(tmp_path / "flight.mp4").read()
    )
    assert len(expected) >= 2
    torch.testing.assert_close(
        rows[rows[:, 4].argsort(), :4], expected.pred_boxes.tensor[expected.track_ids.argsort()]
    )


def test_export_refuses_other_models_and_other_suffixes(tmp_path):
    with pytest.raises(SystemExit, match="only STDnet with"):
        main(["export", "--model", "lstt_lite", "--output", str(tmp_path / "a.onnx")])
    with pytest.raises(SystemExit, match=r"must end in \.onnx"):
        main(["export", "--output", str(tmp_path / "model_final.pth")])
    assert not list(tmp_path.iterdir())
