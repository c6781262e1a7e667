import json
import re
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from stdnet_d2.evaluation import PROTOCOLS, score
from stdnet_d2.evaluation.matching import class_matchers
from stdnet_d2.evaluation.pooling import pool_videos
from stdnet_d2.evaluation.scores import summarize
from stdnet_d2.reports.errors import render_report
from stdnet_d2.reports.errors.analysis import Analysis
from stdnet_d2.reports.errors.mistakes import find_mistakes
from stdnet_d2.structures import BoxTable, Dataset, Video
from stdnet_d2.video.frames import ImageFiles

A, B, C, STRAY = [10, 10, 6, 6], [40, 10, 16, 16], [70, 10, 20, 20], [10, 50, 6, 6]
LABELS = BoxTable.of(0, [A, B, C])
FOUND = BoxTable.of(0, [STRAY, A, B, STRAY, STRAY], score=[0.95, 0.9, 0.6127, 0.612, 0.2])


def matched(dataset, detections, protocol="coco"):
    pool = pool_videos(dataset, detections, protocol, class_agnostic=False)
    return pool, class_matchers(pool)


def report(videos, found, classes=("drone",), title="title"):
    dataset = Dataset("clips", classes, tuple(videos), "mot")
    pool, matchers = matched(dataset, {video.name: found for video in videos})
    return render_report(pool, matchers, summarize(matchers), title)


def body(page):
    return ElementTree.fromstring(page[page.index("<body>") : page.index("</html>")])


def gallery(page):
    return json.loads(page.find(".//script[@id='gallery']").text)


def test_threshold_misses_and_false_alarms_of_a_small_case():
    dataset = Dataset("clips", ("drone",), (Video("a", LABELS),), "mot")
    analysis = Analysis(*matched(dataset, {"a": FOUND}))
    assert analysis.threshold == 0.6127
    assert analysis.sweep.f1[analysis.best] == pytest.approx(2 / 3)
    assert analysis.misses().xywh.tolist() == [C]
    assert analysis.false_alarms().score.tolist() == [0.95]
    sizes = {name: (labels, ap) for name, labels, ap in analysis.by_size(0.5) if ap is not None}
    assert sizes == {"0–8": (1, 50), "12–16": (1, 100), "16–24": (1, 0)}


def test_the_printed_threshold_has_the_digits_it_needs():
    assert body(report([Video("a", LABELS)], FOUND)).find(".//strong").text == "0.6127"


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_ap_by_video_is_the_score_of_that_video_alone(random_case, protocol):
    dataset, detections = random_case(3, "mot")
    rows = {
        row.name: row.ap for row in Analysis(*matched(dataset, detections, protocol)).by_video()
    }
    for video in dataset.videos:
        alone = replace(dataset, videos=(video,))
        scores = score(alone, {video.name: detections[video.name]}, protocol)
        assert rows[video.name] == pytest.approx(scores["AP" if protocol == "uavdt" else "AP50"])


def test_a_crop_shows_the_pixels_under_its_box(tmp_path):
    image = np.zeros((80, 100, 3), np.uint8)
    image[10:30, 70:90] = (0, 0, 255)
    cv2.imwrite(str(tmp_path / "1.png"), image)
    shifted = replace(LABELS, frame=LABELS.frame + 4)
    videos = [Video("a", LABELS), Video("b", shifted, ImageFiles({4: tmp_path / "1.png"}))]
    page = body(report(videos, replace(FOUND, frame=FOUND.frame + 4)))
    (missed,) = [row for row in gallery(page)["kinds"]["missed"] if row[0] == 1]
    _, frame, name, box, (left, top, _), *_, picture = missed
    pixels = cv2.imdecode(np.frombuffer(b64decode(picture.split(",")[1]), np.uint8), 1)
    rows, columns = np.nonzero(pixels[..., 2] > 128)
    assert (columns.min() + left, rows.min() + top, len(rows)) == (70, 10, 400)
    assert (frame, name, box) == (5, "drone", C)


def test_mistakes_are_told_apart():
    places = [[30 * k, 0, 10, 10] for k in range(6)]
    labels = BoxTable.of([0] * 6 + [1], [*places, places[0]], track=[*range(6), 0])
    found = BoxTable.of(
        [0, 1, 0, 0, 0, 0, 0, 0],
        [
            places[0],
            places[0],
            places[1],
            [31, 0, 10, 10],
            [65, 0, 10, 10],
            places[3],
            STRAY,
            places[5],
        ],
        class_id=[0, 0, 0, 0, 0, 1, 0, 0],
        score=[0.9] * 8,
        track=[1, 2, -1, -1, -1, -1, -1, -1],
    )
    kinds = gallery(body(report([Video("a", labels)], found, ("drone", "bird"))))["kinds"]
    assert {kind: [(row[2], row[3][0]) for row in rows] for kind, rows in kinds.items()} == {
        "missed": [("drone", 120)],
        "background": [("drone 0.90", 10)],
        "loose": [("drone 0.90", 65)],
        "duplicate": [("drone 0.90", 31)],
        "wrong class": [("bird 0.90, labelled drone", 90)],
        "id switch": [("#1 becomes #2", 0)],
    }


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_false_alarm_is_of_one_kind(random_case, protocol):
    analysis = Analysis(*matched(*random_case(3, "mot"), protocol))
    counts = {kind: len(found.boxes) for kind, found in find_mistakes(analysis).items()}
    assert counts.pop("missed") <= len(analysis.misses())
    assert sum(counts.values()) == len(analysis.false_alarms()) > 0


def test_without_frames_it_says_why_there_are_no_crops(tmp_path):
    videos = [Video("a", LABELS), Video("b", LABELS, ImageFiles({0: tmp_path / "gone.png"}))]
    page = report(videos, FOUND)
    assert "labels but no frames" in page
    assert "gone.png: no such image" in page
    assert "data:image" not in page


def test_names_stay_text_and_nothing_is_fetched():
    name = "</script><b title='x'>cats & \"dogs\"</b>"
    page = report([Video(name, LABELS)], FOUND, (name, "bird"), name)
    assert "<b " not in page
    assert body(page).find("h1").text == name
    assert gallery(body(page))["videos"] == [name]
    assert not re.search(r"<link|src=|url\(", page) and "default-src 'none'" in page


@pytest.mark.parametrize(("labels", "found"), [(LABELS, BoxTable.of()), (BoxTable.of(), FOUND)])
def test_an_empty_side_leaves_the_threshold_undefined(labels, found):
    section = body(report([Video("a", labels)], found)).find("section[h2='Best score threshold']")
    assert section.find("p").text.startswith("Undefined")


def test_every_mistake_is_listed_but_only_so_many_are_drawn(monkeypatch):
    monkeypatch.setattr("stdnet_d2.reports.errors.gallery.MOST_CROPS", 5)
    page = body(report([Video(f"{i:04}", LABELS) for i in range(50)], FOUND))
    assert [len(row) > 4 for row in gallery(page)["kinds"]["missed"]] == [True] * 5 + [False] * 45
