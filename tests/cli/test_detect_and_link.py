import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import RESULT_FORMATS, load_dataset, read_results
from stdnet_d2.data.frames import open_frames


def run(*arguments):
    main([str(argument) for argument in arguments])


@pytest.fixture
def detect(trained, tmp_path):
    def call(*arguments, output=tmp_path / "out"):
        run("detect", *arguments, "--model", trained / "model_final.pth", "--output", output)
        return output

    return call


def evaluate(dataset, results, tmp_path, *flags):
    run("evaluate", dataset, results, "--json", tmp_path / "scores.json", *flags)
    return json.loads((tmp_path / "scores.json").read_text())


@pytest.mark.parametrize("format", [name for name in RESULT_FORMATS if name != "uavdt"])
def test_detect_then_evaluate_gives_the_trainers_score(detect, trained, clips, tmp_path, format):
    found = evaluate(clips / "val", detect(clips / "val", "--format", format), tmp_path)
    expected = json.loads((trained / "inference/scores.json").read_text())["bbox"]
    assert found["APxs"] == pytest.approx(expected["APxs"], abs=0.01)


def test_a_video_and_its_frames_give_the_same_file(detect, clips, val_frames, tmp_path):
    (tmp_path / "frames").mkdir()
    for index, image in enumerate(val_frames, 1):
        cv2.imwrite(str(tmp_path / f"frames/{index}.png"), image)
    output = detect(clips / "val/videos/clip01.mp4", tmp_path / "frames")
    assert (output / "frames.txt").read_text() == (output / "clip01.txt").read_text() != ""


def test_render_draws_on_every_frame_and_the_threshold_applies(detect, clips, val_frames):
    output = detect(clips / "val/videos/clip01.mp4", "--render", "--score-threshold", 0.6)
    assert read_results(output)["clip01"].score.min() >= 0.6
    rendered = [image for _, image in open_frames(output / "clip01.mp4").read()]
    assert len(rendered) == len(val_frames)
    assert all((np.ptp(image, axis=2) > 120).sum() > 100 for image in rendered)  # saturated ink


def test_inputs_with_one_name_get_their_own_files(detect, clips):
    output = detect(clips / "val/videos/clip01.mp4", clips / "train/videos/clip01.mp4")
    first, second = (path.read_text() for path in output.glob("*.txt"))
    assert first != second


def test_a_bad_input_fails_the_command_but_not_the_others(detect, clips, tmp_path, capsys):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(SystemExit, match="1 of 2 inputs failed"):
        detect(tmp_path / "notes.mp4", clips / "val/videos/clip01.mp4")
    assert "notes.mp4" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["clip01.txt"]


def test_detect_overwrites_neither_its_input_nor_labels(detect, clips, tmp_path):
    dataset = shutil.copytree(clips / "val", tmp_path / "val")
    with pytest.raises(SystemExit, match="would be overwritten"):
        detect(dataset, "--render", output=dataset / "videos")
    with pytest.raises(SystemExit, match="would be overwritten"):
        detect(dataset, output=dataset / "annotations")
    results = detect(dataset, "--render")
    with pytest.raises(SystemExit, match="would be overwritten"):
        run("link", results, "--output", dataset / "annotations")
    assert detect(dataset, "--render") == results  # its own earlier output may be replaced


def test_the_shipped_models_find_real_drones(shared_data):
    from stdnet_d2 import VideoPredictor
    from stdnet_d2.linking.edges import pairwise_iou
    from stdnet_d2.model_zoo import zoo_names

    videos = load_dataset(shared_data / "halmstad-thermal/val").videos[::4]
    videos = [video for video in videos if (video.labels.frame == 8).any()]
    assert zoo_names() == ["stdnet_st_lite"]
    for name in zoo_names():
        predictor, hits = VideoPredictor(name), 0
        for video in videos:
            *_, found = predictor.detect_video(image for _, image in video.frames.read(range(9)))
            labels = video.labels[video.labels.frame == 8].xyxy
            hits += (pairwise_iou(found.pred_boxes.tensor[:1].numpy(), labels) > 0.5).any()
        assert hits > 0.6 * len(videos)


@pytest.mark.parametrize("command", ["train", "detect", "evaluate", "link", "inspect"])
def test_help_loads_no_model_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "stdnet_d2", command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "usage" in done.stdout and "torch" not in done.stderr and "numba" not in done.stderr
