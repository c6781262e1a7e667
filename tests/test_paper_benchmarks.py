"""benchmarks/papers on a few generated frames."""

import importlib
import json
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import torch

from stdnet_d2.data import BoxTable
from stdnet_d2.data.synthetic import generate_dataset
from stdnet_d2.linking import FrameDetections
from stdnet_d2.modeling.lstt.motion_offsets import Motion


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks/papers")
    return importlib.import_module


def test_jobs_reach_the_table_and_are_not_trained_twice(script, tmp_path, monkeypatch):
    for seed, split in enumerate(["train", "val"]):
        generate_dataset(tmp_path / "set" / split, clips=1, frames=4, seed=seed, size=(128, 96))
    args = Namespace(data=tmp_path, output=tmp_path / "out", device="cpu", relink=False)
    args.minutes, run, table = 0.002, script("run").run, script("table")
    for name in "stdnet", "cascade-fpn", "lstt":
        run(name, "set", 0, args)
    monkeypatch.setattr(table, "SCORES", tmp_path / "scores.json")
    groups = table.collect([args.output])
    assert table.collect([]) == groups == json.loads(table.SCORES.read_text())
    (jobs,) = groups.values()
    assert len(jobs) == 3
    assert jobs["stdnet/set/0"]["rows"].keys() > script("linkers").TABLE_1.keys()
    assert "true offsets" in jobs["lstt/set/0"]["rows"]

    monkeypatch.setattr("stdnet_d2.cli.main", None)
    run("stdnet", "set", 0, args)
    args.minutes = 1
    with pytest.raises(SystemExit, match="another time"):
        run("stdnet", "set", 0, args)


def test_the_oracle_follows_labels_without_ids_and_counts_an_object_once(script):
    labels = BoxTable.of([0, 0, 1, 1], [[0, 0, 8, 8], [50, 0, 8, 8], [60, 0, 8, 8], [10, 0, 8, 8]])

    def seen(number, lefts):
        boxes = np.array([[left, 0, left + 8, 8] for left in lefts], float)
        found = FrameDetections(boxes, np.array([0.9, 0.8, 0.7]), np.zeros(3, int))
        return script("detecting").Seen(number, found)

    oracles, clip = script("oracles"), [seen(0, [0, 50, 100]), seen(1, [60, 61, 10])]
    ids = oracles.identities(clip, labels)
    assert [own.tolist() for own in ids] == [[0, 1, -1], [1, -1, 0]]
    assert oracles.true_affinity(*clip, *ids).tolist() == [[-1, -1, 1], [1, -1, -1], [-1, 0, -1]]


def test_true_offsets_replace_those_of_an_objects_cells_alone(script):
    labels = BoxTable.of([0, 1, 2], [[1, 9, 6, 6], [17, 9, 6, 6], [25, 1, 6, 6]])
    learnt = torch.full((1, 2 * 4, 3, 2), -0.75)  # 2 by 4 cells of 8 px, and three other frames
    oracle = script("true_offsets").TrueOffsets(labels, width=32)
    learnt[0, 6, 0] = torch.tensor([-1.5, 0])
    mended, followed = oracle.mended(Motion(learnt, None, None), (2, 4), 1, [-1, 1, 2])
    expected = learnt.clone()
    expected[0, 6, :2] = torch.tensor([[-2.0, 0], [1, -1]])
    assert mended.offsets.equal(expected)
    assert followed == [True, False]
