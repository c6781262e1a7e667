import json

import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import read_results


def run(*arguments):
    main([str(argument) for argument in arguments])


def evaluate(dataset, results, tmp_path, *flags):
    run("evaluate", dataset, results, "--json", tmp_path / "scores.json", *flags)
    return json.loads((tmp_path / "scores.json").read_text())


def test_link_rescores_and_keeps_the_boxes(tmp_path):
    (tmp_path / "v.txt").write_text("1,-1,5,5,8,8,0.8,2,-1,-1\n2,-1,6,5,8,8,0.4,2,-1,-1\n")
    run("link", tmp_path / "v.txt", "--output", tmp_path / "linked")
    linked = read_results(tmp_path / "linked")["v"]
    assert linked.score.tolist() == [0.8, 0.6]
    assert (linked.xywh[:, 0].tolist(), linked.class_id.tolist()) == ([5, 6], [1, 1])
    with pytest.raises(SystemExit, match="would be overwritten"):
        run("link", tmp_path / "linked", "--output", tmp_path / "linked")


def test_link_raises_spotnets_ap50_by_about_half_a_point(shared_data, tmp_path):
    run("link", shared_data / "uavdt-spotnet", "--output", tmp_path / "linked")
    scores = evaluate(
        shared_data / "uavdt", tmp_path / "linked", tmp_path, "--subset", "--class-agnostic"
    )
    assert scores["AP50"] - 79.0964 == pytest.approx(0.5, abs=0.1)
