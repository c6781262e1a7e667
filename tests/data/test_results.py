import json
from dataclasses import replace
from itertools import cycle
from xml.etree import ElementTree

import cv2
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
from stdnet_d2.data.results import note_path, result_writer
from stdnet_d2.errors import InputError
from stdnet_d2.evaluation import score
from stdnet_d2.video.frame_files import open_frames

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
    assert set(tmp_path.iterdir()) == {path, note_path(path)}
    results = read_results(tmp_path, dataset_of(video))
    assert list(results) == [video.name]
    found, expected = results[video.name], video.labels.best_first()
    assert (found.frame == expected.frame).all()
    assert (found.score.astype(np.float32) == expected.score).all()
    np.testing.assert_allclose(found.xywh, expected.xywh, atol=1e-9)
    classless = {
        "uavdt": results.classes.index("object") if format == "uavdt" else 0,
        "motchallenge": -1,
    }
    assert (found.class_id == classless.get(format, expected.class_id)).all()
    assert (found.track == (-1 if format in ("uavdt", "visdrone") else expected.track)).all()


@pytest.mark.parametrize(
    ("format", "row"),
    [
        ("mot", "3,7,1.5,2,3,4,0.25,2,1,-1\n"),
        ("motchallenge", "3,7,1.5,2,3,4,0.25,-1,-1,-1\n"),
        ("visdrone", "3,-1,1.5,2,3,4,0.25,2,-1,-1\n"),
        ("uavdt", "3,-1,1.5,2,3,4,0.25,1,-1\n"),
    ],
)
def test_rows_are_as_the_toolkits_expect(tmp_path, format, row):
    video = clip(BoxTable.of(2, [1.5, 2, 3, 4], 1, 0.25, 7))
    assert write_results(tmp_path, video, CLASSES, format).read_text() == row


@pytest.mark.parametrize("format", RESULT_FORMATS)
def test_writing_frame_by_frame_gives_the_same_files(tmp_path, format):
    boxes = detections(0)
    video = clip(replace(boxes, track=np.where(boxes.track < 20, -1, boxes.track % 7)))
    write_results(tmp_path / "whole", video, CLASSES, format)
    with result_writer(tmp_path / "parts", video, CLASSES, format) as add:
        for frame in range(12):
            add(video.labels[boxes.frame == frame])
        assert not list(tmp_path.glob("parts/[!.]*"))
    whole, parts = (
        {path.name: path.read_text() for path in (tmp_path / folder).rglob("*") if path.is_file()}
        for folder in ("whole", "parts")
    )
    assert whole == parts


@pytest.mark.parametrize("format", RESULT_FORMATS)
def test_a_failed_write_leaves_the_earlier_results(tmp_path, format):
    video = clip(detections(0))
    path = write_results(tmp_path, video, CLASSES, format)
    with pytest.raises(InputError), result_writer(tmp_path, video, CLASSES, format) as add:
        add(detections(1, 5))
        add(BoxTable.of(9, [1, 1, np.nan, 1]))
    assert set(tmp_path.iterdir()) == {path, note_path(path)}
    assert len(read_results(tmp_path, dataset_of(video))[video.name]) == 60


@pytest.mark.parametrize("format", ["mot", "coco", "visdrone", "uavdt", "yolo"])
def test_track_ids_change_no_score(tmp_path, format):
    boxes = replace(detections(0), class_id=np.arange(60) % 3)
    dataset, scores = dataset_of(clip(boxes[::2])), []
    for track in (np.full(60, -1), 1 + np.arange(60) % 11):  # whose classes flicker
        write_results(tmp_path, clip(replace(boxes, track=track)), CLASSES, format)
        scores.append(score(dataset, read_results(tmp_path, dataset)))
    assert scores[0].items() <= scores[1].items() and scores[0]["AP"] > 0


@pytest.mark.parametrize("format", RESULT_FORMATS)
@pytest.mark.parametrize("name", ["log", "annotations", "gate 12:30", "a.mp4"])
def test_results_keep_any_video_name(tmp_path, format, name):
    video = replace(clip(detections(0)), name=name)
    write_results(tmp_path, video, CLASSES, format)
    assert list(read_results(tmp_path, dataset_of(video))) == [name]


def test_yolo_rows_are_fractions_of_their_own_image(tmp_path):
    for name, side in (("cat", 40), ("dog", 80)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.zeros((side, side), np.uint8))
    video = Video("a", BoxTable.of(1, [20, 20, 40, 40]), open_frames(tmp_path))
    folder = write_results(tmp_path / "out", video, CLASSES, "yolo")
    assert np.loadtxt(folder / "dog.txt").tolist() == [0, 0.5, 0.5, 0.5, 0.5, 1]
    assert read_results(folder.parent, dataset_of(video))["a"].xywh.tolist() == [[20, 20, 40, 40]]
    with pytest.raises(InputError, match=r"dog\.txt: named neither"):  # it is not frame 1
        read_results(folder.parent, dataset_of(Video("a", video.labels, stated_size=(80, 80))))


@pytest.mark.parametrize("format", [*RESULT_FORMATS, "plain coco"])
def test_damaged_results_give_sound_boxes_or_an_explanation(tmp_path, damaged, format):
    video = replace(clip(detections(0, 2)), image_ids={frame: frame for frame in range(9)})
    path = write_results(tmp_path, video, CLASSES, format.split()[-1], (1, 3, 7))
    if format == "plain coco":
        keys, entries = ("image_id", "category_id", "bbox", "score"), json.loads(path.read_text())
        path.write_text(json.dumps([{key: entry[key] for key in keys} for entry in entries]))
    datasets = cycle([dataset_of(video, category_ids=(1, 3, 7))] * 3 + [None])
    for _ in damaged(sorted(path.iterdir()) if path.is_dir() else [path], 100):
        try:
            results = read_results(tmp_path, next(datasets))
        except InputError as error:
            assert str(path) in str(error)
            continue
        for boxes in results.values():
            assert np.isfinite(boxes.xywh).all() and np.isfinite(boxes.score).all()
            assert (boxes.frame >= 0).all() and (boxes.track >= -1).all()
            assert ((boxes.class_id >= ANY_CLASS) & (boxes.class_id < 100_000)).all()


def test_cvat_closes_every_run_of_keyframes(tmp_path):
    boxes = BoxTable.of([0, 1, 5, 1], [[1, 1, 2, 2]] * 4, track=[3, 3, 3, -1])
    root = ElementTree.parse(write_results(tmp_path, clip(boxes), CLASSES, "cvat")).getroot()
    tracks = [[(b.get("frame"), b.get("outside")) for b in t] for t in root.iter("track")]
    assert tracks == [[("0", "0"), ("1", "0"), ("2", "1"), ("5", "0"), ("6", "1")]]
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
    assert (
        write_results(root, Video("a", read_results(root)["a"]), (), "visdrone").read_text() == rows
    )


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
