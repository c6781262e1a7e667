"""The visdrone and uavdt protocols against their rules, written out one box at a time."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from stdnet_d2.cli import main
from stdnet_d2.data import load_dataset, read_results
from stdnet_d2.data.label_faults import off_frame
from stdnet_d2.evaluation import score
from stdnet_d2.structures import ANY_CLASS, BoxTable


def overlap(box, label, ignored):
    width = min(box[0] + box[2], label[0] + label[2]) - max(box[0], label[0])
    height = min(box[1] + box[3], label[1] + label[3]) - max(box[1], label[1])
    if width <= 0 or height <= 0:
        return 0
    shared, own = width * height, box[2] * box[3]
    return shared / (own if ignored else own + label[2] * label[3] - shared)


def match_frame(found, labels, threshold):
    """(score, hit) of each detection that no ignored label absorbs."""
    marks, free = [], set(range(len(labels)))
    boxes, ignored = labels.xywh.tolist(), labels.ignore.tolist()
    for i in sorted(range(len(found)), key=lambda i: -found.score[i]):
        options = [(not ignored[j], overlap(found.xywh[i], boxes[j], ignored[j]), j) for j in free]
        best = max((option for option in options if option[1] >= threshold), default=None)
        if best is None:
            marks.append((found.score[i], False))
        elif best[0]:
            marks.append((found.score[i], True))
            free.remove(best[2])
    return marks


def voc_ap(marks, labels):
    hits = [hit for _, hit in sorted(marks, key=lambda mark: -mark[0])]
    precision = [sum(hits[: i + 1]) / (i + 1) for i in range(len(hits))]
    return 100 * sum(max(precision[i:]) for i, hit in enumerate(hits) if hit) / labels


def without_uavdt_regions(video, found):
    regions = video.labels[video.labels.class_id == ANY_CLASS]
    keep = [
        not any(
            (box[:2] > region[:2]).all() and (box[2:] < region[2:]).all()
            for region in regions.xyxy[regions.frame == frame]
        )
        for frame, box in zip(found.frame, found.xyxy, strict=True)
    ]
    return video.labels[video.labels.class_id != ANY_CLASS], found[np.array(keep)]


def without_visdrone_regions(video, found):
    width, height = video.frames.size
    is_region = (video.labels.class_id == ANY_CLASS) & (video.labels.score == 0)
    regions = video.labels[is_region]
    masks = np.zeros(
        (max(video.labels.frame.max(), found.frame.max()) + 1, height + 1, width + 1), bool
    )  # 1-based, like the toolkit's
    for frame, box in zip(regions.frame, regions.xywh, strict=True):
        x, y, w, h = (max(1, int(value)) for value in box)
        masks[frame, y : y + h + 1, x : x + w + 1] = True

    def survivors(boxes):
        keep = []
        for frame, box in zip(boxes.frame, boxes.xywh, strict=True):
            x, y, w, h = (max(1, math.floor(value + 0.5)) for value in box)
            x, y = min(x, width), min(y, height)
            keep.append(masks[frame, y + 1 : y + h + 1, x + 1 : x + w + 1].sum() / (w * h) < 0.5)
        return boxes[np.array(keep, bool)]

    return survivors(video.labels[~is_region]), survivors(found)


@pytest.mark.parametrize("seed", range(5))
def test_uavdt_follows_its_rules(random_case, seed):
    dataset, detections = random_case(seed, "uavdt")
    marks, count = [], 0
    for video in dataset.videos:
        labels, found = without_uavdt_regions(video, detections[video.name])
        count += (~labels.ignore).sum()
        for frame in np.unique(found.frame):
            marks += match_frame(found[found.frame == frame], labels[labels.frame == frame], 0.7)
    assert score(dataset, detections, "uavdt")["AP"] == pytest.approx(voc_ap(marks, count))


def visdrone_scores(dataset, detections):
    videos = [without_visdrone_regions(v, detections[v.name]) for v in dataset.videos]

    def measure(class_id, threshold, cap):
        marks, count = [], 0
        for labels, found in videos:
            for frame in np.unique(labels.frame):
                own = labels[(labels.frame == frame) & (labels.class_id == class_id)]
                first = found[(found.frame == frame) & (found.class_id == class_id)][:cap]
                marks += match_frame(first, own, threshold)
                count += len(own)
        return voc_ap(marks, count), 100 * sum(hit for _, hit in marks) / count

    classes = [c for labels, _ in videos for c in np.unique(labels.class_id) if c != ANY_CLASS]
    expected = {}
    for cap in (1, 10, 500):
        by_class = {c: [measure(c, t, cap) for t in np.linspace(0.5, 0.95, 10)] for c in {*classes}}
        ap, recall = np.mean([by_class[c] for c in classes], axis=0).T
        expected |= {f"AR{cap}": recall.mean(), "AP": ap.mean(), "AP50": ap[0], "AP75": ap[5]}
    return expected


def write_visdrone(root, dataset, detections):
    """As the benchmark's files: of the rows without a class, those with a score are "others"."""

    def write(path, boxes):
        category = np.where(boxes.class_id == ANY_CLASS, 11 * boxes.score, boxes.class_id + 1)
        none = np.full(len(boxes), -1)
        rows = np.column_stack(
            [boxes.frame + 1, none, boxes.xywh, boxes.score, category, none, none]
        )
        path.parent.mkdir(exist_ok=True)
        np.savetxt(path, rows, "%.17g", ",")

    for video in dataset.videos:
        write(root / f"annotations/{video.name}.txt", video.labels)
        write(root / f"results/{video.name}.txt", detections[video.name])
        (folder := root / "sequences" / video.name).mkdir(parents=True)
        Image.new("L", video.size).save(folder / "0000001.jpg")


@pytest.mark.parametrize("seed", range(5))
def test_visdrone_files_are_scored_by_its_rules(random_case, tmp_path, seed):
    dataset, detections = random_case(seed, "visdrone")
    # The command refuses labels of which many lie outside the frame.
    videos = [replace(v, labels=v.labels[~off_frame(v.labels, v.size)]) for v in dataset.videos]
    case = replace(dataset, videos=videos), detections
    write_visdrone(tmp_path, *case)
    paths = (tmp_path, tmp_path / "results", "--json", tmp_path / "scores.json")
    main(["evaluate", *map(str, paths), "--protocol", "visdrone"])
    ours, expected = json.loads(paths[-1].read_text()), visdrone_scores(*case)
    assert {key: ours[key] for key in expected} == pytest.approx(expected)


def test_these_rules_give_the_toolkits_own_scores(shared_data):
    dataset = load_dataset(shared_data / "visdrone-scoring")
    scores = visdrone_scores(
        dataset, read_results(shared_data / "visdrone-scoring/results", dataset)
    )
    toolkit = {"AP": 29.7065, "AP50": 47.8677, "AP75": 33.7797, "AR1": 6.6601, "AR10": 41.1393}
    assert scores == pytest.approx(toolkit | {"AR500": 45.9686}, abs=1e-4)


@pytest.mark.parametrize(
    ("layout", "rule"), [("uavdt", without_uavdt_regions), ("visdrone", without_visdrone_regions)]
)
def test_coco_first_applies_the_layouts_own_ignore_rule(random_case, layout, rule):
    dataset, detections = random_case(1, layout)
    videos, left = [], dict.fromkeys(detections, BoxTable.of())
    for video in dataset.videos:
        labels, left[video.name] = rule(video, detections[video.name])
        videos.append(replace(video, labels=labels[labels.class_id != ANY_CLASS]))
    plain = replace(dataset, videos=tuple(videos), layout="coco")
    assert score(dataset, detections) == score(plain, left)
