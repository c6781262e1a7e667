import json
import shutil

import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import BoxTable, Video, read_results, write_results
from stdnet_d2.data.results import result_writer


def run(*arguments):
    main([str(argument) for argument in arguments])


def evaluate(dataset, results, tmp_path, *flags):
    run("evaluate", dataset, results, "--json", tmp_path / "scores.json", *flags)
    return json.loads((tmp_path / "scores.json").read_text())


@pytest.mark.parametrize("flags", [("--method", "iou"), ("--length", 6)])
def test_tubelets_rescore_and_keep_the_boxes(tmp_path, flags):
    (tmp_path / "v.txt").write_text("1,-1,5,5,8,8,0.8,2,-1,-1\n2,-1,6,5,8,8,0.4,2,-1,-1\n")
    run("link", tmp_path / "v.txt", "--output", tmp_path / "linked", *flags)
    linked = read_results(tmp_path / "linked")["v"]
    assert linked.score.tolist() == [0.8, 0.6]
    assert (linked.xywh[:, 0].tolist(), linked.class_id.tolist()) == ([5, 6], [1, 1])
    with pytest.raises(SystemExit, match="would be overwritten"):
        run("link", tmp_path / "linked", "--output", tmp_path / "linked")


def test_tubelets_raise_spotnets_ap50_by_about_half_a_point(shared_data, tmp_path):
    run("link", shared_data / "uavdt-spotnet", "--method", "iou", "--output", tmp_path / "linked")
    scores = evaluate(
        shared_data / "uavdt", tmp_path / "linked", tmp_path, "--subset", "--class-agnostic"
    )
    assert scores["AP50"] - 79.0964 == pytest.approx(0.5, abs=0.1)


def test_tracks_meet_their_targets_on_spotnet(shared_data, tmp_path):
    run("link", shared_data / "uavdt-spotnet", "--output", tmp_path / "linked")
    scores = evaluate(
        shared_data / "uavdt", tmp_path / "linked", tmp_path, "--subset", "--class-agnostic"
    )
    floors = {"AP": 53.04, "AP50": 80.71, "APxs": 9.11, "AP50xs": 23.63, "HOTA": 64.5, "IDF1": 80}
    assert all(scores[key] >= floor for key, floor in floors.items()), scores
    assert scores["IDSW"] < 48


@pytest.fixture
def gap(tmp_path):
    """One moving object, missed in frame 5 and mislabelled in frame 7."""
    rows = (f"{t},-1,{3 * t},5,8,8,0.8,{1 + (t == 7)},-1,-1\n" for t in (1, 2, 3, 4, 6, 7))
    (tmp_path / "v.txt").write_text("".join(rows))
    return tmp_path / "v.txt"


@pytest.mark.parametrize("format", ["mot", "coco"])
def test_tracks_are_the_default_and_a_flickering_class_splits_none(gap, tmp_path, format):
    run("link", gap, "--output", tmp_path / "linked", "--format", format)
    linked = read_results(tmp_path / "linked")["v"]
    assert linked.xywh[:, 0].tolist() == [3 * t for t in range(1, 8)]
    assert (set(linked.track), set(linked.class_id)) == ({1}, {0})


def test_class_names_and_the_rate_are_kept(tmp_path):
    boxes = BoxTable.of(range(5), [[0, 0, 8, 8]] * 5, 1, 0.8)
    write_results(tmp_path / "found", Video("v", boxes), ["bird", "drone"], fps=5)
    run("link", tmp_path / "found", "--output", tmp_path / "linked")
    linked = read_results(tmp_path / "linked")
    assert (linked.classes, linked.fps) == (("bird", "drone"), {"v": 5})
    assert set(linked["v"].class_id) == set(linked["v"].track) == {1}


def test_the_threshold_is_the_users_or_else_the_saved_one(tmp_path):
    video = Video("v", BoxTable.of(range(20), [[0, 0, 8, 8]] * 20, score=0.5))
    with result_writer(tmp_path / "found", video, ["bird"], threshold=0.6) as add:
        add(video.labels)
    for flags, track in ((), -1), (("--threshold", 0.4), 1):
        run("link", tmp_path / "found", "--output", tmp_path / "linked", *flags)
        assert set(read_results(tmp_path / "linked")["v"].track) == {track}


def test_live_gives_an_id_only_once_the_past_has_proved_the_track(gap, tmp_path):
    run("link", gap, "--output", tmp_path / "linked", "--live", "--fps", 5)
    assert read_results(tmp_path / "linked")["v"].track[[0, -1]].tolist() == [-1, 1]


def test_results_from_elsewhere_are_not_replaced(gap, tmp_path):
    for method in "tracks", "iou":
        run("link", gap, "--output", tmp_path / "linked", "--method", method)
    (tmp_path / "friday").mkdir()
    with pytest.raises(SystemExit, match="made from another input"):
        run("link", shutil.copy(gap, tmp_path / "friday"), "--output", tmp_path / "linked")


def test_no_box_is_made_for_a_frame_that_the_dataset_lacks(gap, tmp_path):
    images = [
        {
            "id": t + 1,
            "video_id": 1,
            "frame_id": t,
            "file_name": f"v/{t}.png",
            "width": 64,
            "height": 64,
        }
        for t in (0, 1, 2, 3, 5, 6)
    ]
    labels = {"videos": [{"id": 1, "name": "v"}], "images": images, "annotations": []}
    labels["categories"] = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    run("link", gap, "--output", tmp_path / "linked", "--dataset", tmp_path / "labels.json")
    assert set(read_results(tmp_path / "linked")["v"].frame) == {0, 1, 2, 3, 5, 6}


@pytest.mark.parametrize(
    "flags",
    [("--length", 6, "--method", "tracks"), ("--length", 0), ("--fps", 0), ("--threshold", 2)],
)
def test_a_setting_that_cannot_apply_is_refused(gap, tmp_path, flags):
    with pytest.raises(SystemExit, match=flags[0]):
        run("link", gap, "--output", tmp_path / "linked", *flags)


def test_linking_detects_own_tracks_again_is_warned_of(tmp_path, capsys):
    for track in -1, 1:
        video = Video("a", BoxTable.of())
        with result_writer(tmp_path / f"in{track}", video, ["drone"], threshold=0.5) as add:
            add(BoxTable.of(range(9), [[8, 8, 6, 6]] * 9, score=0.9, track=track))
        main(["link", str(tmp_path / f"in{track}"), "--output", str(tmp_path / f"out{track}")])
        assert ("--no-link" in capsys.readouterr().err) == (track == 1)
