import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from stdnet_d2.data import (
    ANY_CLASS,
    RESULT_FORMATS,
    BoxTable,
    Dataset,
    Video,
    read_results,
    write_results,
)
from stdnet_d2.errors import InputError

CLASSES = ('<bird> & "co"', "drône", "kite")


def detections(seed, count=60):
    rng = np.random.default_rng(seed)
    return BoxTable.of(
        rng.integers(0, 9, count),
        rng.uniform(0, 300, (count, 4)).round(2),
        rng.integers(-1, 3, count),
        rng.random(count, np.float32),
        rng.permutation(count),
    )


def clip(boxes):
    return Video("a.b & c", boxes, stated_size=(640, 480))


def dataset_of(video, layout="mot", **more):
    return Dataset("set", CLASSES, (video,), layout, **more)


@pytest.mark.parametrize("format", RESULT_FORMATS)
@pytest.mark.parametrize("count", [0, 1, 60])
def test_each_format_survives_a_write_and_a_read(tmp_path, format, count):
    write_results(tmp_path, clip(detections(99, 200)), CLASSES, format)  # must leave no trace
    video = clip(detections(count, count))
    path = write_results(tmp_path, video, CLASSES, format)
    assert list(tmp_path.iterdir()) == [path]
    results = read_results(tmp_path, dataset_of(video))
    assert list(results) == [video.name]
    found, expected = results[video.name], video.labels.best_first()
    assert (found.frame == expected.frame).all()
    assert (found.score.astype(np.float32) == expected.score).all()
    np.testing.assert_allclose(found.xywh, expected.xywh, atol=1e-9)
    assert (found.class_id == (0 if format == "uavdt" else expected.class_id)).all()
    assert (found.track == (-1 if format in ("uavdt", "visdrone") else expected.track)).all()


@pytest.mark.parametrize(
    ("format", "row"),
    [
        ("mot", "3,7,1.5,2,3,4,0.25,2,-1,-1\n"),
        ("visdrone", "3,-1,1.5,2,3,4,0.25,2,-1,-1\n"),
        ("uavdt", "3,-1,1.5,2,3,4,0.25,1,-1\n"),
    ],
)
def test_rows_are_as_the_toolkits_expect(tmp_path, format, row):
    video = clip(BoxTable.of(2, [1.5, 2, 3, 4], 1, 0.25, 7))
    assert write_results(tmp_path, video, CLASSES, format).read_text() == row


def test_cvat_closes_every_run_of_keyframes(tmp_path):
    boxes = BoxTable.of([0, 1, 5, 1], [[1, 1, 2, 2]] * 4, track=[3, 3, 3, -1])
    root = ElementTree.parse(write_results(tmp_path, clip(boxes), CLASSES, "cvat")).getroot()
    tracks = [[(b.get("frame"), b.get("outside")) for b in t] for t in root.iter("track")]
    assert tracks == [
        [("0", "0"), ("1", "0"), ("2", "1"), ("5", "0"), ("6", "1")],
        [("1", "0"), ("2", "1")],
    ]
    assert {box.get("keyframe") for box in root.iter("box")} == {"1"}


@pytest.mark.parametrize("format", ["coco", "cvat"])
def test_named_classes_follow_the_dataset_order(tmp_path, format):
    video = clip(BoxTable.of(0, [1, 1, 2, 2], class_id=0))
    path = write_results(tmp_path, video, ["kite"], format)
    dataset = dataset_of(video, category_ids=(1, 3, 7))
    assert read_results(path, dataset)[video.name].class_id.tolist() == [2]


def test_coco_ids_go_out_and_come_back(tmp_path):
    video = replace(clip(BoxTable.of(4, [1, 1, 2, 2], class_id=2)), image_ids={4: 50})
    (entry,) = json.loads(write_results(tmp_path, video, CLASSES, "coco", (1, 3, 7)).read_text())
    assert (entry["image_id"], entry["category_id"]) == (50, 7)

    plain = {key: entry[key] for key in ("image_id", "category_id", "bbox", "score")}
    (path := tmp_path / "plain.json").write_text(json.dumps([plain]))
    blank = Video("blank", BoxTable.of(), image_ids={0: 51})
    results = read_results(path, Dataset("set", CLASSES, (video, blank), "coco", (1, 3, 7)))
    found = results[video.name]
    assert (found.frame.tolist(), found.class_id.tolist(), len(results["blank"])) == ([4], [2], 0)
    with pytest.raises(InputError, match="without the COCO labels"):
        read_results(path)


def test_rows_without_a_class_and_other_files_in_the_folder(make_files):
    root = make_files({"a.TXT": "1,-1,1,1,5,5,0.5", "scores.json": "{}", "README.txt": "Hello"})
    results = read_results(root)
    assert {name: table.class_id.tolist() for name, table in results.items()} == {"a": [ANY_CLASS]}


def test_category_zero_is_dropped_for_visdrone_and_refused_elsewhere(make_files):
    rows = "".join(f"1,-1,1,1,5,5,0.5,{category},-1,-1\n" for category in (0, 4, 11))
    root, video = make_files({"a.txt": rows}), clip(BoxTable.of())
    assert read_results(root, dataset_of(video, "visdrone"))["a"].class_id.tolist() == [3]
    with pytest.raises(InputError, match=r"a\.txt:1: class 0, but classes count from 1"):
        read_results(root, dataset_of(video))
    assert write_results(root, Video("a", read_results(root)["a"]), ()).read_text() == rows


def test_two_results_for_one_video_are_refused(tmp_path):
    for format in ("mot", "coco"):
        write_results(tmp_path, clip(detections(0)), CLASSES, format)
    with pytest.raises(InputError, match="has results for"):
        read_results(tmp_path)


def test_yolo_needs_the_frame_size_and_spares_other_folders(make_files):
    root = make_files({"a.b & c/1.jpg": 0})
    with pytest.raises(InputError, match="need the frame size"):
        write_results(root, Video("a", detections(0)), CLASSES, "yolo")
    with pytest.raises(InputError, match="other things than results"):
        write_results(root, clip(detections(0)), CLASSES, "yolo")
    assert (root / "a.b & c/1.jpg").exists()


@pytest.mark.parametrize("name", ["../a", "..", ""])
def test_results_stay_in_their_folder(tmp_path, name):
    with pytest.raises(InputError, match="cannot be the name"):
        write_results(tmp_path / "out", Video(name, BoxTable.of()), CLASSES)
