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
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks/sets")
    return importlib.import_module("rebuild")


@pytest.fixture
def rebuilt(script, tmp_path, monkeypatch):
    """Rebuilds a set's `train` from the given files and clip list, and loads it."""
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


def test_a_stretch_of_a_websites_video_keeps_its_own_labels(script, tmp_path, monkeypatch):
    (folder := tmp_path / "site/Walk_1").mkdir(parents=True)
    script.encode(folder / "a.mp4", [np.full((48, 64, 3), 40 * n, np.uint8) for n in range(5)])
    (folder / "a.mp4").rename(folder / "Walk_1.mpg")
    box = '<box h="8" w="12" xc="{}" yc="20"/>'
    frames = "".join(
        f'<frame number="{n}"><objectlist><object id="0">{box.format(10 * n)}</object></objectlist>'
        f'<grouplist><group id="0">{box.format(5)}</group></grouplist></frame>'
        for n in range(5)
    )
    (folder / "gt.xml").write_text(f"<dataset>{frames}</dataset>")

    def rebuild(boxes):
        splits = {"val": {"Walk_1_0002": ["gt", 2, boxes]}}
        entry = script.SETS["wild/lobby"] | {"site": folder.parent.as_uri(), "splits": splits}
        monkeypatch.setitem(script.SETS, "lobby", entry)
        script.rebuild("lobby", tmp_path / "sets", tmp_path / "downloads")

    with pytest.raises(SystemExit, match="2 boxes, but our figures come from 3"):
        rebuild(boxes=3)
    rebuild(boxes=2)
    (video,) = load_dataset(tmp_path / "sets/lobby/val").videos
    assert video.labels.xywh.tolist() == [[7, 8, 6, 4], [12, 8, 6, 4]]
    assert video.size == (32, 24)
    assert [round(image.mean() / 40) for _, image in video.frames.read()] == [2, 3]
