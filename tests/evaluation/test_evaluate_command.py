import json

import pytest

from stdnet_d2.cli import main


@pytest.fixture
def evaluate(tmp_path):
    """Runs the command on two labelled sequences, of which only the first has results."""
    truth = tmp_path / "UAVDT" / "UAV-benchmark-MOTD_v1.0" / "GT"
    truth.mkdir(parents=True)
    for name in ("M0203", "M0205"):
        (truth / f"{name}_gt_whole.txt").write_text("1,1,10,10,8,8,1,1,1\n2,1,11,10,8,8,1,1,1\n")
        (truth / f"{name}_gt_ignore.txt").write_text("")
    (tmp_path / "found").mkdir()
    (tmp_path / "found" / "M0203.txt").write_text("1,-1,10,10,8,8,0.9,1,-1\n")
    paths = [str(tmp_path / "UAVDT"), str(tmp_path / "found")]
    return lambda *options: main(["evaluate", *paths, *map(str, options)])


def test_a_missing_sequence_is_an_error(evaluate):
    with pytest.raises(SystemExit, match=r"M0205.*--subset"):
        evaluate("--class-agnostic")


def test_subset_prints_and_writes_scores_and_report(evaluate, tmp_path, capsys):
    out = tmp_path / "new"
    evaluate("--subset", "--protocol", "uavdt", "--json", out / "scores.json", "--report", out)
    scores = json.loads((out / "scores.json").read_text())
    assert (scores["protocol"], scores["AP"], scores["APl"]) == ("uavdt", 50, None)
    printed = capsys.readouterr().out
    assert "1 of the 2 videos" in printed
    assert "undefined" in printed
    assert "Protocol uavdt" in (out / "index.html").read_text(encoding="utf-8")


def test_subset_does_not_excuse_an_unknown_sequence(evaluate, tmp_path):
    (tmp_path / "found" / "M9999.txt").write_text("1,-1,10,10,8,8,0.9,1,-1\n")
    with pytest.raises(SystemExit, match="M9999"):
        evaluate("--subset", "--class-agnostic")


def test_category_ids_with_gaps(tmp_path):
    boxes = [{"image_id": 5, "category_id": c, "bbox": [10 * c, 0, 8, 8]} for c in (7, 1, 3)]
    labels = {
        "images": [{"id": 5, "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": c, "name": f"kind{c}"} for c in (1, 3, 7)],
        "annotations": [{"id": i, **box} for i, box in enumerate(boxes)],
    }
    truth, found, output = (tmp_path / f"{name}.json" for name in ("labels", "found", "scores"))
    truth.write_text(json.dumps(labels))
    found.write_text(json.dumps([{**box, "score": 0.5} for box in boxes[:2]]))
    main(["evaluate", str(truth), str(found), "--json", str(output)])
    scores = json.loads(output.read_text())
    assert [scores[f"AP-kind{c}"] for c in (1, 3, 7)] == [100, 0, 100]
    assert scores["protocol"] == "coco"


def test_results_of_one_class_on_labels_of_several_draw_a_warning(evaluate, tmp_path, capsys):
    evaluate("--subset")
    assert not capsys.readouterr().err
    next(tmp_path.rglob("M0203_gt_whole.txt")).write_text("1,1,10,10,8,8,1,1,3\n")
    evaluate("--subset")
    assert "pass --class-agnostic" in capsys.readouterr().err


@pytest.mark.parametrize(("frame", "warns"), [(11, False), (2, True)])
def test_results_on_unlisted_frames_draw_a_warning(tmp_path, capsys, frame, warns):
    labels = {
        "videos": [{"id": 1, "name": "a"}],
        "images": [{"id": i, "video_id": 1, "frame_id": i} for i in (0, 10)],
        "categories": [{"id": 1, "name": "drone"}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    (tmp_path / "a.txt").write_text(f"{frame},-1,10,10,8,8,0.9,1,-1,-1\n")
    main(["evaluate", str(tmp_path / "labels.json"), str(tmp_path / "a.txt")])
    assert ("not labelled" in capsys.readouterr().err) == warns


@pytest.mark.parametrize("layout", ["coco", "cvat"])
def test_frames_that_nobody_labelled_hold_no_false_alarms(tmp_path, layout):
    labels = {
        "images": [{"id": i, "video": "a", "frame_id": i} for i in (0, 10)],
        "annotations": [{"image_id": 10, "category_id": 1, "bbox": [10, 10, 8, 8]}],
        "categories": [{"id": 1, "name": "drone"}],
    }
    xml = (
        "<annotations><meta><stop_frame>10</stop_frame><frame_filter>step=10</frame_filter></meta>"
        '<track label="drone"><box frame="10" xtl="10" ytl="10" xbr="18" ybr="18"/></track>'
        "</annotations>"
    )
    path, text = ("a.json", json.dumps(labels)) if layout == "coco" else ("a.xml", xml)
    (tmp_path / path).write_text(text)
    (tmp_path / "a.mp4").touch()
    (tmp_path / "a.txt").write_text("5,-1,10,10,8,8,0.9,1\n11,-1,10,10,8,8,0.5,1\n")
    paths = (tmp_path / path, tmp_path / "a.txt", "--json", tmp_path / "scores")
    main(["evaluate", *map(str, paths)])
    assert json.loads((tmp_path / "scores").read_text())["AP"] == 100
