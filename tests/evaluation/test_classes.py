"""Results meet labels by the names of their classes."""

import json

import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import BoxTable, Video, write_results

BOXES = [[10 * i, 10, 8, 8] for i in range(6)]
LABELLED = [0, 0, 0, 1, 1, 1]


@pytest.fixture
def evaluate(tmp_path, capsys):
    """Scores detections that lie exactly on three birds and three drones."""

    def run(classes, class_ids, format="mot", labels=("bird", "drone"), size=None, track=-1):
        (tmp_path / "set/a/gt").mkdir(parents=True, exist_ok=True)
        (tmp_path / "set/labels.txt").write_text("\n".join(labels))
        (tmp_path / "set/a/seqinfo.ini").write_text("[Sequence]\nimWidth=64\nimHeight=48")
        rows = (
            f"1,{i + 1},{10 * i},10,8,8,1,{c % len(labels) + 1}\n" for i, c in enumerate(LABELLED)
        )
        (tmp_path / "set/a/gt/gt.txt").write_text("".join(rows))
        found = Video("a", BoxTable.of(0, BOXES, class_ids, 0.9, track), None, size or (64, 48))
        write_results(tmp_path / "found", found, classes, format)
        main(
            [
                "evaluate",
                *(str(tmp_path / n) for n in ("set", "found")),
                "--json",
                str(tmp_path / "s"),
            ]
        )
        return json.loads((tmp_path / "s").read_text()), capsys.readouterr().err

    return run


@pytest.mark.parametrize("format", ["mot", "visdrone", "coco", "cvat", "yolo"])
def test_another_order_or_letter_case_changes_no_score(evaluate, format):
    scores, warnings = evaluate(("kite", "DRONE", "bird"), [2, 2, 2, 1, 1, 1], format)
    assert (scores["AP-bird"], scores["AP-drone"], scores["class_agnostic"]) == (100, 100, False)
    assert not warnings


def test_a_wrong_name_is_still_wrong(evaluate):
    scores, warnings = evaluate(("bird", "drone", "kite"), [2, 2, 2, 0, 0, 0])
    assert scores["AP"] == 0 and "not scored (3 kite)" in warnings


@pytest.mark.parametrize(
    ("classes", "class_ids", "labels", "format"),
    [
        (["object"], 0, ("bird", "drone"), "mot"),
        (["vogel", "drohne"], LABELLED, ("bird", "drone"), "coco"),
        (["bird", "drone", "object"], [0, 1, 2] * 2, ("object",), "mot"),
        (["bird", "drone"], LABELLED, ("bird", "drone"), "uavdt"),
    ],
)
def test_classes_that_cannot_be_compared_are_scored_as_one(
    evaluate, classes, class_ids, labels, format
):
    scores, warnings = evaluate(classes, class_ids, format, labels)
    assert (scores["AP"], scores["class_agnostic"]) == (100, True)
    assert "scored as one" in warnings


def test_an_unclear_object_is_a_weak_guess_at_every_class(evaluate):
    scores, _ = evaluate(("drone", "bird", "object"), [1, 1, 1, 2, 2, 2])
    # As birds, the unclear ones rank below the true birds and cost nothing.
    assert (scores["AP-bird"], scores["AP-drone"]) == (100, 100)
    assert 0 < evaluate(("drone", "bird", "object"), 2)[0]["AP"] < 100


def test_results_without_names_go_by_number_until_a_list_names_them(evaluate, tmp_path):
    scores, warnings = evaluate((), [1, 1, 1, 0, 0, 0])
    assert scores["AP"] == 0 and "classes.txt" in warnings
    (tmp_path / "found/classes.txt").write_text("drone\nbird\n")
    assert evaluate((), [1, 1, 1, 0, 0, 0])[0]["AP"] == 100


def test_labels_with_only_numbers_go_by_number(evaluate):
    scores, _ = evaluate(("bird", "drone"), LABELLED, labels=("class 1", "class 2"))
    assert (scores["AP"], scores["class_agnostic"]) == (100, False)


def test_results_of_another_frame_size_are_refused(evaluate):
    with pytest.raises(SystemExit, match="frames of 128×96 px, but the labels for 64×48"):
        evaluate(("bird", "drone"), LABELLED, size=(128, 96))


def test_tracking_scores_appear_where_both_sides_have_ids(evaluate):
    assert "HOTA" not in evaluate(("bird", "drone"), LABELLED)[0]
    scores, _ = evaluate(("bird", "drone"), LABELLED, track=range(6))
    assert [scores[key] for key in ("HOTA", "SO-HOTA", "IDF1", "MOTA", "IDSW")] == [100] * 4 + [0]
    assert "stands twice" in evaluate(("bird", "drone"), LABELLED, track=1)[1]
