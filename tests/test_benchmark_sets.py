"""The script that rebuilds the benchmark sets, on a small local stand-in for a source."""

import importlib
import json
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from stdnet_d2.data import load_dataset


@pytest.fixture
def rebuilt(tmp_path, monkeypatch):
    """Rebuilds a set's `train` from the given files and clip list, and loads it."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks/sets")
    script = importlib.import_module("rebuild")
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{tmp_path.as_uri()}/.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "https://github.com/")

    def rebuild(name, files, clips):
        source = tmp_path / script.SETS[name]["source"]
        for path, content in files.items():
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            (source / path).write_bytes(content)
        git = ["git", "-C", source, "-c", "user.name=a", "-c", "user.email=a@example.org"]
        for command in "init -q", "add .", "commit -qm files", "rev-parse HEAD":
            commit = subprocess.check_output([*git, *command.split()], text=True).strip()
        entry = script.SETS[name] | {"commit": commit, "splits": {"train": clips}}
        monkeypatch.setitem(script.SETS, name, entry)
        script.rebuild(name, tmp_path / "sets", tmp_path / "downloads")
        return load_dataset(tmp_path / "sets" / name / "train")

    return rebuild


def picture(suffix, level):
    return cv2.imencode(suffix, np.full((48, 64), level, np.uint8))[1].tobytes()


def test_a_picture_that_the_source_lacks_shifts_no_label(rebuilt, tmp_path):
    places = {0: "data15", 1: "data15", 3: "data15_2"}
    files = {f"{place}/{n}.bmp": picture(".bmp", 50 * n) for n, place in places.items()}
    rows = "".join(f"frame:{n}\t1\tobject:1\t{10 + n}\t20\n" for n in range(4))
    files["data_label/data15.txt"] = rows.encode()
    (video,) = rebuilt("wild/drone-ground", files, {"data15": 4}).videos
    assert video.labels.frame.tolist() == [0, 1, 2, 3]
    assert video.labels.xywh.tolist() == [[6.5 + n, 16.5, 8, 8] for n in range(4)]
    capture = cv2.VideoCapture(str(tmp_path / "sets/wild/drone-ground/train/videos/data15.mp4"))
    levels = [capture.read()[1].mean() for _ in range(4)]
    assert levels == pytest.approx([0, 50, 150, 150], abs=4)


def test_photos_and_their_boxes_are_halved(rebuilt):
    labels = {
        "images": [
            {"id": 5, "filename": "0_60_00007.jpg"},
            {"id": 6, "filename": "0_60_00008.jpg"},
        ],
        "annotation": [{"image_id": n, "category_id": 1, "bbox": [n, 8, 10, 12]} for n in (5, 6)],
    }
    files = {
        "normal_json/annotations/instances_train.json": json.dumps(labels).encode(),
        "normal_json/train/0_60_00007.jpg": picture(".jpg", 90),
    }
    dataset = rebuilt("hit-uav", files, {"train": [7]})
    (photo,) = dataset.videos
    assert photo.labels.xywh.tolist() == [[2.5, 4, 5, 6]]
    assert dataset.classes[photo.labels.class_id[0]] == "car"
    assert photo.size == (32, 24)
