import math
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from stdnet_d2.evaluation import overlaps, score, score_centres
from stdnet_d2.structures import ANY_CLASS, BoxTable, Dataset, Video

AREAS = {"": [0, 1e10], "xs": [0, 256], "s": [0, 1024], "m": [1024, 9216], "l": [9216, 1e10]}
FRAMES = 10


def as_coco(tables, class_count):
    annotations = []
    for number, table in enumerate(tables):
        for i in range(len(table)):
            classes = range(class_count) if table.class_id[i] == ANY_CLASS else [table.class_id[i]]
            for class_id in classes:
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": number * FRAMES + table.frame[i],
                        "category_id": class_id,
                        "bbox": table.xywh[i].tolist(),
                        "area": table.area[i],
                        "score": table.score[i],
                        "iscrowd": table.ignore[i],
                    }
                )
    coco = COCO()
    coco.dataset = {
        "images": [{"id": i} for i in range(len(tables) * FRAMES)],
        "categories": [{"id": i} for i in range(class_count)],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def without_centres(scores):
    return {key: value for key, value in scores.items() if not key.startswith("APc")}


class CentreEval(COCOeval):
    """pycocotools, with the nearness of centres in the place of the IoU with an ordinary label."""

    def computeIoU(self, image, category):
        fits = super().computeIoU(image, category)
        found = sorted(self._dts[image, category], key=lambda box: -box["score"])
        for j, label in enumerate(self._gts[image, category]):
            x, y, w, h = label["bbox"]
            for i, (left, top, width, height) in enumerate(box["bbox"] for box in found):
                distance = math.hypot(left + width / 2 - x - w / 2, top + height / 2 - y - h / 2)
                if not label["iscrowd"]:
                    fits[i, j] = (distance <= max(4, (w * h) ** 0.5 / 2)) * (1 - distance / 1000)
        return fits


def pycocotools_scores(dataset, detections, evaluator=COCOeval):
    classes = len(dataset.classes)
    run = evaluator(
        as_coco([video.labels for video in dataset.videos], classes),
        as_coco([detections[video.name] for video in dataset.videos], classes),
        "bbox",
    )
    run.params.areaRng, run.params.maxDets = list(AREAS.values()), [1, 10, 100, 500]
    run.evaluate()
    run.accumulate()

    def mean(values):
        return 100 * values[values >= 0].mean() if (values >= 0).any() else None

    precision = run.eval["precision"][..., -1]  # IoU, recall, class, area
    picks = {f"AP{size}": precision[..., i] for i, size in enumerate(AREAS)}
    picks |= {"AP50": picks["AP"][0], "AP75": picks["AP"][5], "AP50xs": picks["APxs"][0]}
    scores = {key: mean(values) for key, values in picks.items()}
    for i, cap in enumerate(run.params.maxDets):
        scores[f"AR{cap}"] = mean(run.eval["recall"][:, :, 0, i])
    for i, name in enumerate(dataset.classes if classes > 1 else ()):
        for key in ("AP", "AP50", "APxs", "AP50xs"):
            scores[f"{key}-{name}"] = mean(picks[key][..., i])
    return scores


@pytest.mark.parametrize("seed", range(8))
def test_equals_pycocotools(random_case, seed):
    dataset, detections = random_case(seed, "coco")
    ours = score(dataset, detections)
    assert without_centres(ours) == pytest.approx(pycocotools_scores(dataset, detections))


@pytest.mark.parametrize("seed", range(5))
def test_ap_by_centres_equals_pycocotools_with_another_measure(random_case, seed):
    case = random_case(seed, "coco")
    expected, ours = pycocotools_scores(*case, CentreEval), score(*case)
    assert ours["APc"] == score_centres(*case).ap == pytest.approx(expected["AP50"])
    assert ours["APc-x"] == pytest.approx(expected["AP50-x"])


@pytest.mark.parametrize("seed", range(12, 15))
def test_class_agnostic_equals_pycocotools_on_one_class(random_case, seed):
    dataset, detections = random_case(seed, "mot")
    merged = {name: replace(t, class_id=0 * t.class_id) for name, t in detections.items()}
    expected = pycocotools_scores(dataset.with_one_class(), merged)
    assert without_centres(score(dataset, detections, class_agnostic=True)) == pytest.approx(
        expected
    )


def test_the_cap_keeps_the_500_best_of_a_frame():
    rng = np.random.default_rng(0)
    xywh = np.array([[12 * i, 0, 10, 10] for i in range(520)])
    dataset = Dataset("row", ("dot",), (Video("a", BoxTable.of(0, xywh[::20])),), "coco")
    scores = np.where(np.arange(520) < 20, 0, rng.random(520))
    detections = {"a": BoxTable.of(0, xywh, score=scores)}
    ours = score(dataset, detections)
    assert without_centres(ours) == pytest.approx(pycocotools_scores(dataset, detections))
    assert ours["AR500"] == pytest.approx(100 * 25 / 26)


@pytest.mark.parametrize("layout", ["coco", "uavdt"])
def test_batch_size_and_key_range_do_not_matter(random_case, monkeypatch, layout):
    case = random_case(0, layout)
    expected = score(*case)
    monkeypatch.setattr(overlaps, "PAIRS_AT_ONCE", 3)
    monkeypatch.setattr(overlaps, "COLUMNS", 16)
    assert score(*case) == expected
