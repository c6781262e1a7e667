"""Our results in other tools, and other tools' results here."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from stdnet_d2.data import (
    RESULT_FORMATS,
    BoxTable,
    Dataset,
    Video,
    keyframes,
    load_dataset,
    read_results,
    write_results,
)
from stdnet_d2.data.results import result_writer
from stdnet_d2.errors import InputError
from stdnet_d2.evaluation import score
from stdnet_d2.video.frame_files import open_frames

CLASSES = ("bird", "drone")
BOX, ROW = [8, 12, 16, 6], "0.25 0.3125 0.25 0.125"
TRACKS = BoxTable.of([0, 1, 1], [BOX, BOX, [30, 30, 8, 8]], [1, 1, 0], 0.5, [1, 1, 2])
LOOSE = BoxTable.of([0, 0], [[40, 1, 5, 5], [50, 1, 5, 5]], score=0.1)
CLIP = Video("a", BoxTable.concat([TRACKS, LOOSE]), stated_size=(64, 48))


@pytest.mark.parametrize(("format", "name", "count"), [("mot", "mot_seq", 5), ("cvat", "cvat", 3)])
def test_datumaro_loads_our_results(tmp_path, format, name, count):
    datumaro = pytest.importorskip("datumaro")
    path = write_results(tmp_path / "gt", CLIP, CLASSES, format)
    if format == "mot":
        path.rename(path.with_name("gt.txt"))
        path.with_name("labels.txt").write_text("\n".join(CLASSES))
    loaded = datumaro.Dataset.import_from(str(tmp_path if format == "mot" else path), name)
    boxes = [
        box for item in loaded for box in item.annotations if not box.attributes.get("outside")
    ]
    assert len(boxes) == count and not any(box.attributes["occluded"] for box in boxes)
    names = loaded.categories()[datumaro.AnnotationType.label]
    first = [
        (names[b.label].name, b.get_bbox()) for b in boxes if b.attributes.get("track_id") == 1
    ]
    assert first == [("drone", BOX)] * 2


@pytest.mark.parametrize(
    ("format", "count", "classes"),
    [("mot", 5, {0, 1}), ("visdrone", 5, {0, 1}), ("motchallenge", 3, {None}), ("uavdt", 5, {0})],
)
def test_datumaro_loads_rows_with_their_scores_and_makes_coco_of_them(
    tmp_path, format, count, classes
):
    datumaro = pytest.importorskip("datumaro")
    path = write_results(tmp_path, CLIP, CLASSES, format)
    loaded = datumaro.Dataset.import_from(str(path), "mot_seq", labels=[*CLASSES], is_gt=False)
    assert {box.label for item in loaded for box in item.annotations} == classes
    loaded.export(str(tmp_path / "coco"), "coco_instances", reindex=True)
    (file,) = (tmp_path / "coco/annotations").iterdir()
    entries = json.loads(file.read_text())["annotations"]
    assert len(entries) == count
    assert [entry["score"] for entry in entries if entry["bbox"] == BOX] == [0.5, 0.5]


def test_pycocotools_loads_our_coco_results(tmp_path):
    """It takes only a list, and Datumaro only a whole dataset, so no one file suits both."""
    labels = pytest.importorskip("pycocotools.coco").COCO()
    labels.dataset = {"images": [{"id": 1}, {"id": 2}], "categories": [{"id": 1}, {"id": 2}]}
    labels.createIndex()
    found = labels.loadRes(str(write_results(tmp_path, CLIP, CLASSES, "coco")))
    assert [entry["bbox"] for entry in found.loadAnns(found.getAnnIds(catIds=2))] == [BOX] * 2


def test_trackeval_loads_motchallenge_results_and_agrees(make_files):
    import trackeval

    labels = "1,5,8,12,16,6,1,1,1\n2,6,8,12,16,6,1,1,1\n2,7,30,30,8,8,1,1,1\n2,8,1,30,8,8,1,1,1"
    root = make_files({"truth/a/gt/gt.txt": labels})
    folder = write_results(root / "ours/data", CLIP, CLASSES, "motchallenge").parent
    settings = {
        "GT_FOLDER": str(root / "truth"),
        "TRACKERS_FOLDER": str(root),
        "SEQ_INFO": {"a": 2},
    }
    reader = trackeval.datasets.MotChallenge2DBox(
        settings | {"TRACKERS_TO_EVAL": ["ours"], "SKIP_SPLIT_FOL": True, "PRINT_CONFIG": False}
    )
    data = reader.get_preprocessed_seq_data(reader.get_raw_seq_data("ours", "a"), "pedestrian")
    dataset = load_dataset(root / "truth")
    expected = 100 * trackeval.metrics.HOTA().eval_sequence(data)["HOTA"].mean()
    assert 0 < score(dataset, read_results(folder, dataset))["HOTA"] == pytest.approx(expected)


def test_photos_get_distinct_coco_image_ids(make_files):
    names = ["cat", "dog", "139", "IMG_1", "IMG_2"]
    root = make_files({f"{name}.png": 0 for name in names})
    photos = (Video(n, BoxTable.of(0, BOX), open_frames(root / f"{n}.png")) for n in names)
    paths = [write_results(root / "out", photo, CLASSES, "coco") for photo in photos]
    ids = [json.loads(path.read_text())[0]["image_id"] for path in paths]
    assert len(set(ids)) == 5 and ids[2] == 139


@pytest.mark.parametrize("seed", range(4))
def test_few_keyframes_bring_a_track_back_within_the_tolerance(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frames = np.delete(np.arange(300), [100, 200, 201])
    path = np.cumsum(np.cumsum(rng.normal(0, 0.03, (300, 2)), 0), 0)[frames]
    boxes = BoxTable.of(frames, np.hstack([path, rng.normal(12, 0.1, path.shape)]), track=7)
    file = write_results(tmp_path, replace(CLIP, labels=boxes), CLASSES, "cvat")
    assert len(ElementTree.parse(file).findall(".//box")) < 40
    found = read_results(file)["a"]
    assert found.frame.tolist() == frames.tolist()
    assert (
        abs(found.xyxy - boxes.xyxy) <= keyframes.TOLERANCE * np.tile(boxes.xywh[:, 2:], 2) + 0.002
    ).all()


@pytest.mark.parametrize(("linked", "count"), [(False, 2), (True, 0)])
def test_cvat_keeps_boxes_without_a_track_only_if_nothing_was_linked(tmp_path, linked, count):
    path = write_results(tmp_path, replace(CLIP, labels=LOOSE), CLASSES, "cvat", linked=linked)
    assert len(read_results(path)["a"]) == count


@pytest.mark.parametrize("format", RESULT_FORMATS)
def test_live_results_can_be_read_as_they_grow_and_outlast_an_error(tmp_path, format):
    writer = result_writer(tmp_path, CLIP, CLASSES, format, fps=12.5, live=True)
    with pytest.raises(KeyboardInterrupt), writer as add:
        add(TRACKS[:1])
        assert format == "cvat" or len(read_results(tmp_path)["a"]) == 1
        add(TRACKS[1:])
        raise KeyboardInterrupt
    results = read_results(tmp_path)
    assert (len(results["a"]), results.fps, results.sizes) == (3, {"a": 12.5}, {"a": (64, 48)})


def test_yolo_fractions_follow_a_change_of_frame_size(tmp_path):
    with result_writer(tmp_path, CLIP, CLASSES, "yolo") as add:
        add(BoxTable.of(0, [64, 48, 64, 48]), (128, 96))
    assert np.loadtxt(tmp_path / "a/000001.txt").tolist() == [0, 0.75, 0.75, 0.5, 0.5, 1]


@pytest.fixture
def mixed(make_files):
    """A video file, a folder of frames and two photos."""
    root = make_files({f"{name}.png": 0 for name in ("images/5", "images/6", "cat", "dog")})
    videos = [Video(n, BoxTable.of(), open_frames(root / f"{n}.png")) for n in ("cat", "dog")]
    videos += [Video("cam_2", BoxTable.of(), stated_size=(64, 48))]
    videos += [Video("task", BoxTable.of(), open_frames(root / "images"))]
    return Dataset("set", CLASSES, tuple(videos), "yolo")


@pytest.mark.parametrize("given", ["predict", "predict/labels"])
@pytest.mark.parametrize(
    ("row", "score", "track"),
    [
        (f"{ROW} 0.5", 0.5, -1),
        (f"{ROW} 0.5 3", 0.5, 3),
        (f"{ROW} 3", 1, 3),
        (ROW, 1, -1),
        (".125 .25 .375 .25 .375 .375 .125 .375 0.5", 0.5, -1),
    ],
)
def test_ultralytics_predictions(make_files, mixed, given, row, score, track):
    names = ("cam_2_10", "6", "cat")
    root = make_files(
        {f"predict/labels/{n}.txt": f"1 {row}\n" for n in names} | {"predict/cat.jpg": 0}
    )
    results = read_results(root / given, mixed)
    frames = {name: table.frame.tolist() for name, table in results.items()}
    assert frames == {"cat": [0], "dog": [], "cam_2": [9], "task": [5]}
    found = results["cam_2"]
    assert (found.xywh.tolist(), *found.class_id, *found.score, *found.track) == (
        [BOX],
        1,
        score,
        track,
    )


def test_ultralytics_predictions_of_other_footage_are_refused(make_files, mixed):
    with pytest.raises(InputError, match=r"cam_3_1\.txt: set has no image or video frame"):
        read_results(make_files({"labels/cam_3_1.txt": f"0 {ROW} 0.5"}) / "labels", mixed)


def test_ultralytics_json_names_its_images(make_files, mixed):
    entries = [{"image_id": i, "category_id": 2, "bbox": BOX, "score": 0.5} for i in ("cat", 6)]
    results = read_results(make_files({"val/predictions.json": json.dumps(entries)}) / "val", mixed)
    assert (results["cat"].class_id.tolist(), results["task"].frame.tolist()) == ([1], [5])
    assert len(results["dog"]) == 0


@pytest.mark.parametrize("names", [{"images": 6}, {"5": None, "6": 1}])
@pytest.mark.parametrize("stills", [False, True])
def test_results_meet_their_images_however_those_are_grouped(make_files, mixed, names, stills):
    if stills:
        files = mixed.videos[-1].frames.files.values()
        mixed = replace(mixed, videos=[Video(f.stem, BoxTable.of(), open_frames(f)) for f in files])
    rows = {
        f"out/{n}.txt": f"{frame},-1,1,1,5,5,0.5" if frame else "" for n, frame in names.items()
    }
    results = read_results(make_files(rows) / "out", mixed)
    frames = {name: table.frame.tolist() for name, table in results.items()}
    assert frames == ({"5": [], "6": [0]} if stills else {"task": [5]})
