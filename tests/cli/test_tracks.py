import csv
import json
from base64 import b64decode
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import BoxTable, Video, write_results
from stdnet_d2.reports.tracks.places import Line, Zone

STEPS = np.arange(21)


def along(x, y, track, class_id=0, frames=STEPS):
    x, y = np.broadcast_arrays(x, y, frames)[:2]
    return BoxTable.of(frames, np.c_[x - 2, y - 2, np.full((len(x), 2), 4)], class_id, 0.8, track)


BOXES = BoxTable.concat(
    [
        along(10 + 5 * STEPS, 20, 1),
        along(110 - 5 * STEPS, 40, 2, class_id=1),
        along(62 + (-1.0) ** STEPS, 60, 3),  # stands on the line
        along(10 + 5 * STEPS, 100, 4),  # passes beyond its end
        along(10 + 5 * STEPS, 70, -1),
    ]
)


def saved(folder, boxes=BOXES, name="v", classes=("bird", "drone"), fps=10):
    write_results(folder / "found", Video(name, boxes, None, (128, 112)), classes, fps=fps)


def answers(folder, *flags):
    main(list(map(str, ["tracks", folder / "found", "--json", folder / "tracks.json", *flags])))
    return json.loads((folder / "tracks.json").read_text())


def test_rows_counts_crossings_and_zones(tmp_path, capsys):
    saved(tmp_path)
    found = answers(tmp_path, "--line", "62,80,62,0", "--zone", "22,0,47,50")
    assert found["tracks"][0] == {
        **{"video": "v", "id": 1, "class": "bird", "first_frame": 1, "last_frame": 21},
        **{"first_seconds": 0, "last_seconds": 2, "path_px": 100, "speed_px_s": 50, "score": 0.8},
        **{"line1_left_to_right": 1, "line1_right_to_left": 0, "zone1_seconds": 0.5},
        "crossings": [{"line": 1, "direction": "left_to_right", "seconds": 1.1}],
    }
    assert (found["count"], found["by_class"]) == (4, {"bird": 3, "drone": 1})
    by_class = {"left_to_right": {"bird": 1}, "right_to_left": {"drone": 1}}
    assert found["lines"][0]["by_class"] == by_class
    assert (found["zones"][0]["tracks"], found["zones"][0]["seconds"]) == (2, 1)
    assert "Tracks: 4 (bird 3, drone 1)" in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(5))
def test_a_loop_crosses_a_line_as_often_each_way_and_zones_equal_opencvs(seed):
    rng = np.random.default_rng(seed)
    path, heading = rng.uniform(-50, 50, (200, 2)), rng.normal(size=2)
    line = Line(np.array([-1e4 * heading, 1e4 * heading]))
    ways = [way for _, way in line.crossings(np.vstack([path, path[:1]]), np.zeros(201))]
    assert ways == [way for _, way in Line(line.points[::-1]).crossings(path[[*range(200), 0]], 0)]
    assert len(ways) > 50 and all(map(str.__ne__, ways, ways[1:]))
    corners = rng.uniform(-50, 50, (6, 2)).astype(np.float32)
    expected = [cv2.pointPolygonTest(corners, point, False) > 0 for point in path.tolist()]
    assert Zone(corners).contains(path).tolist() == expected


def test_names_stay_text_in_a_spreadsheet_and_on_the_page(tmp_path):
    classes = "=1+1", '<b x="y">möwe, </b>'
    saved(tmp_path, name="@v", classes=classes)
    answers(tmp_path, "--csv", tmp_path / "t.csv", "--report", tmp_path)
    with open(tmp_path / "t.csv", encoding="utf-8-sig", newline="") as file:
        rows = [(row["video"], row["class"]) for row in csv.DictReader(file)]
    assert rows[:2] == [("'@v", "'=1+1"), ("'@v", classes[1])]
    assert page_in(tmp_path).findall(".//li//strong")[1].text == f"#2 {classes[1]}"


def page_in(folder):
    page = (folder / "index.html").read_text("utf-8")
    return ElementTree.fromstring(page[page.index("<body>") : page.index("</html>")])


def test_each_crop_of_a_strip_has_the_object_at_its_centre(tmp_path):
    saved(tmp_path, BOXES[BOXES.track == 1])
    (tmp_path / "videos/v").mkdir(parents=True)
    for t in STEPS:
        image = np.zeros((112, 128, 3), np.uint8)
        image[18:22, 8 + 5 * t : 12 + 5 * t] = 255
        cv2.imwrite(str(tmp_path / f"videos/v/{t + 1:03}.png"), image)
    answers(tmp_path, "--videos", tmp_path / "videos", "--report", tmp_path)
    page = page_in(tmp_path)
    encoded = b64decode(page.find(".//li/img").get("src").split(",")[1])
    strip = cv2.imdecode(np.frombuffer(encoded, np.uint8), 0).reshape(28, 8, 28)
    assert strip[12:16, :, 12:16].all() and np.count_nonzero(strip) == 8 * 16
    assert page.find(".//svg/image") is not None and len(page.findall(".//svg/g")) == 2


def test_a_live_run_has_clock_times_and_a_track_counts_once_across_its_files(tmp_path):
    for name, start in (("cam_1", 0), ("cam_2", 21), ("cam_3", 50)):
        saved(tmp_path, BOXES[BOXES.track == 1], name)
        rows = "".join(
            f"{t + 1},2030-01-01T00:0{(start + t) // 60}:{(start + t) % 60:02}.000+00:00,\n"
            for t in STEPS
        )
        (tmp_path / f"found/{name}.times").write_text(f"frame,time,note\n{rows}22,2030-")
    found = answers(tmp_path)
    assert (found["count"], len(found["tracks"])) == (2, 3)
    second = found["tracks"][1]
    assert (second["first_time"], second["last_seconds"]) == ("2030-01-01T00:00:21.000+00:00", 20)


def test_it_says_when_there_are_no_ids_or_no_rate(tmp_path, capsys):
    saved(tmp_path, BOXES[BOXES.track < 0])
    assert answers(tmp_path, "--report", tmp_path)["count"] == 0
    assert "stdnet-d2 link" in capsys.readouterr().err
    saved(tmp_path, fps=None)
    assert answers(tmp_path)["tracks"][0]["last_seconds"] == 0.667
    assert "give --fps" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    [("--line", "1,2,3"), ("--line", "1,2,1,2"), ("--zone", "0,0,0,9"), ("--zone", "0,0,nan,1")],
)
def test_places_that_make_no_sense_are_refused(tmp_path, flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        answers(tmp_path, *flags)
    assert flags[1] in capsys.readouterr().err


def test_repeated_ids_and_overwriting_the_results_are_refused(tmp_path):
    saved(tmp_path, BoxTable.concat([BOXES, BOXES]))
    with pytest.raises(SystemExit, match="id 1 stands twice in frame 1"):
        answers(tmp_path)
    with pytest.raises(SystemExit, match="would be overwritten"):
        answers(tmp_path, "--csv", tmp_path / "found/v.txt")
