import json

import cv2
import pytest

from stdnet_d2.cli import main

ROWS = """
1,-1,10,10,16,16,1,1
1,-1,10,10,16,16,1,1
1,-1,5,5,8,0,1,1
1,-1,70,5,8,8,1,2
3,-1,40,5,34,20,1,2
2,-1,5,5,8,8,1,1
9,-1,5,5,8,8,1,1
1,-1,0,0,30,30,0,1
"""
FRAMES = {"videos/a/1.png": 200, "videos/a/3.png": 200}


@pytest.fixture
def inspect(make_files):
    def run(contents):
        root = make_files({"labels.txt": "bird\ndrone", "annotations/a.txt": ROWS} | contents)
        report, sheet = root / "out/a.json", root / "out/a.png"
        main(["inspect", str(root), "--json", str(report), "--sheet", str(sheet)])
        return json.loads(report.read_text()), sheet

    return run


def test_counts_suggestions_and_faults(inspect, capsys):
    found, _ = inspect(FRAMES)
    counts = ("videos", "frames", "boxes", "xs_boxes", "too_large_boxes", "ignore_regions")
    assert [found[key] for key in counts] == [1, 2, 7, 6, 1, 1]
    assert [size["boxes"] for size in found["size_histogram"]] == [1, 3, 0, 2, 0, 1, 0, 0, 0, 0]
    assert found["suggested"]["region_size"] == 36
    assert found["suggested"]["anchor_sizes"] == [[8, 8], [16, 16], [34, 20]]
    assert [fault["boxes"] for fault in found["faults"].values()] == [1] * 6
    assert "a, frame 9: 5,5,8,8" in capsys.readouterr().out


def test_the_sheet_outlines_each_box_that_can_be_shown(inspect):
    sheet = cv2.imread(str(inspect(FRAMES)[1]))
    assert sheet.shape[1] // 160 == 3
    assert sheet[80, 80].tolist() == [200, 200, 200]
    assert sheet[80, 39].tolist() == sheet[80, 120].tolist() == [0, 255, 0]


def test_without_readable_frames_the_labels_are_still_described(inspect):
    found, sheet = inspect({"videos/a.mp4": "not a video"})
    assert (found["boxes"], found["frames"], found["faults"]["past_end"]["boxes"]) == (7, 9, None)
    assert "a.mp4" in found["unreadable"][0]
    assert not sheet.exists()


def test_a_dataset_without_boxes(inspect):
    found, _ = inspect(FRAMES | {"annotations/a.txt": ""})
    assert (found["boxes"], found["suggested"]) == (0, None)
