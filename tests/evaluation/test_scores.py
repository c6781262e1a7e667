import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from stdnet_d2.errors import InputError
from stdnet_d2.evaluation import PROTOCOLS, format_scores, score, score_centres
from stdnet_d2.structures import ANY_CLASS, BoxTable, Dataset, Video

BOX = [10, 10, 8, 8]
ONE = BoxTable.of(0, BOX)


def clip(labels=ONE, classes=("drone",), layout="mot"):
    return Dataset("clips", classes, (Video("a", labels),), layout)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_300_perfect_boxes_in_a_frame_score_100(protocol):
    boxes = BoxTable.of(0, [[10 * (i % 20), 10 * (i // 20), 8, 8] for i in range(300)])
    scores = score(clip(boxes), {"a": boxes}, protocol)
    assert [scores[key] for key in ("AP", "AP50", "APxs")] == pytest.approx([100] * 3)


@pytest.mark.parametrize(("protocol", "ap"), [("coco", 100), ("uavdt", 100), ("visdrone", 25)])
def test_only_an_official_cap_cuts_a_crowd_short(protocol, ap):
    boxes = BoxTable.of(0, [[10 * (i % 50), 10 * (i // 50), 8, 8] for i in range(2000)])
    scores = score(clip(boxes), {"a": boxes}, protocol)
    assert [scores["AP"], scores["APc"]] == pytest.approx([ap, ap])


def test_the_best_threshold_by_centres_keeps_the_hits():
    labels = BoxTable.of(range(3), [BOX] * 3)
    found = BoxTable.of([0, 1, 2, 2], [[16, 13, 2, 2]] * 2 + [[30, 9, 8, 8]] * 2, 0, [9, 7, 5, 3])
    assert score_centres(clip(labels), {"a": found})[1:] == (7, 80)
    assert score_centres(clip(labels), {"a": found[2:]}) == (0, None, 0)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_detections_score_0_and_an_empty_bin_is_undefined(protocol):
    scores = score(clip(), {"a": BoxTable.of()}, protocol)
    assert {key for key, value in scores.items() if value != 0} == {"APm", "APl"}
    assert scores["APm"] is scores["APl"] is None


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_nothing_is_defined_without_labels(protocol):
    assert set(score(clip(BoxTable.of()), {"a": ONE}, protocol).values()) == {None}


@pytest.mark.parametrize(("protocol", "ap"), [("coco", 50), ("uavdt", 50), ("visdrone", 100)])
def test_only_visdrone_forgives_detections_on_unlabelled_frames(protocol, ap):
    found = BoxTable.of([5, 0], [BOX, BOX], score=[0.9, 0.8])
    assert score(clip(), {"a": found}, protocol)["AP"] == pytest.approx(ap)


def test_a_detection_never_finds_a_label_of_the_next_video():
    dataset = replace(clip(), videos=(Video("a", BoxTable.of()), Video("b", ONE)))
    found = {"a": BoxTable.of(range(4), [BOX] * 4), "b": BoxTable.of()}
    assert score(dataset, found)["AP"] == 0


def test_results_without_a_class_need_one_class():
    found, two = {"a": BoxTable.of(0, BOX, ANY_CLASS)}, clip(classes=("drone", "bird"))
    assert score(clip(), found)["AP"] == score(two, found, class_agnostic=True)["AP"] == 100
    with pytest.raises(InputError, match=r"a: .*without a class.*--class-agnostic"):
        score(two, found)


@pytest.mark.parametrize(
    ("detections", "message"),
    [
        ({}, r"lack 1 of the 1 sequences of clips: a;.*--subset"),
        ({"a": ONE, "b": ONE}, "sequences that clips lacks: b"),
        ({"a": BoxTable.of(0, BOX, 2)}, "of class 3"),
        ({"a": BoxTable.of(0, [BOX, BOX], score=[1, np.nan])}, "a: detection 2 .* not finite"),
        ({"a": BoxTable.of(0, [1, 1, -4, 4])}, "negative width"),
        ({"a": BoxTable.of(-1, BOX)}, "before the first"),
    ],
)
def test_faulty_results_are_explained(detections, message):
    with pytest.raises(InputError, match=message):
        score(clip(), detections)


def test_an_unknown_protocol_lists_the_known_ones():
    with pytest.raises(InputError, match="coco, visdrone, uavdt"):
        score(clip(), {"a": ONE}, "voc")


def test_visdrone_regions_need_the_frame_size():
    labels = BoxTable.of(0, [BOX, BOX], [0, ANY_CLASS], [1, 0], ignore=[False, True])
    with pytest.raises(InputError, match=r"a: .*first frame"):
        score(clip(labels, layout="visdrone"), {"a": ONE}, "visdrone")


def test_the_table_names_protocol_columns_and_classes():
    dataset = clip(classes=("awning-tricycle", "007"))
    columns = {"plain": score(dataset, {"a": BoxTable.of()}), "linked": score(dataset, {"a": ONE})}
    rows = [line.split() for line in format_scores(columns, "coco").splitlines()]
    assert rows[0][:2] == ["Protocol", "coco"]
    assert ["plain", "linked"] in rows
    assert ["APxs", "0.00", "100.00"] in rows
    assert ["APl", "undefined", "undefined"] in rows
    assert ["awning-tricycle", *["100.00"] * 5] in rows
    assert ["007", *["undefined"] * 5] in rows


def test_scoring_loads_no_heavy_library():
    code = "import sys, stdnet_d2.cli.evaluate; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "detectron2", "numba", "cv2"} & set(modules)
