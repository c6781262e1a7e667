from dataclasses import replace

import numpy as np
import pytest

from stdnet_d2.evaluation.pooling import pool_videos
from stdnet_d2.evaluation.tracking import TRACKING_KEYS, id_switches, tracking_scores
from stdnet_d2.structures import ANY_CLASS, BoxTable, Dataset, Video

FRAMES = 25


def pooled(*pairs, classes=("a",)):
    videos = tuple(Video(str(k), labels) for k, (labels, _) in enumerate(pairs))
    found = {str(k): found for k, (_, found) in enumerate(pairs)}
    return pool_videos(Dataset("d", classes, videos, "mot"), found, "coco", False)


def crowded_video(rng, objects):
    """Objects that cross, and tracks that jitter, miss, swap, break and repeat them."""
    frame, track = np.mgrid[:FRAMES, :objects].reshape(2, -1)
    start, speed = rng.uniform(0, 40, (objects, 2)), rng.normal(0, 1, (objects, 2))
    xywh = np.c_[start[track] + frame[:, None] * speed[track], np.full((len(track), 2), 12)]
    truth = BoxTable.of(frame, xywh, track % 2, track=7 * track)
    swapped = np.where(frame > 12, rng.permutation(objects)[track], track) + 20 * (frame // 9)
    found = BoxTable.concat([replace(truth, track=swapped), replace(truth, track=track + 100)])
    found = replace(found, xywh=found.xywh + rng.normal(0, 1.5, found.xywh.shape))
    seen = (rng.random(len(found)) < np.where(found.track < 100, 0.8, 0.3)) & (found.frame != 5)
    return truth[(rng.random(len(truth)) < 0.9) & (truth.frame != 16)], found[seen]


def by_trackeval(metric, pairs, similarity):
    results = {}
    for name, (labels, found) in enumerate(pairs):
        data = {"num_timesteps": FRAMES}
        for side, boxes in (("gt", labels), ("tracker", found)):
            known, ids = np.unique(boxes.track, return_inverse=True)
            data[f"{side}_ids"] = [ids[boxes.frame == t] for t in range(FRAMES)]
            data |= {f"num_{side}_ids": len(known), f"num_{side}_dets": len(ids)}
        data["similarity_scores"] = [
            similarity(labels.xywh[labels.frame == t], found.xywh[found.frame == t])
            for t in range(FRAMES)
        ]
        results[name] = metric.eval_sequence(data)
    return metric.combine_sequences(results)


@pytest.mark.parametrize("seed", range(6))
def test_all_scores_equal_trackevals(seed):
    trackeval = pytest.importorskip("trackeval")
    rng = np.random.default_rng(seed)
    videos = [crowded_video(rng, objects) for objects in (8, 1, 4, 3, 3)]
    videos[3:] = (videos[3][0], BoxTable.of()), (BoxTable.of(), videos[4][1])
    pairs = [(a[a.class_id == c], b[b.class_id == c]) for a, b in videos for c in (0, 1)]

    def dot_distance(a, b):  # every label is 12 px wide
        offset = (a[:, :2] + a[:, 2:] / 2)[:, None] - (b[:, :2] + b[:, 2:] / 2)
        return np.exp(-np.linalg.norm(offset, axis=2) / 12)

    iou, metrics = trackeval.datasets.MotChallenge2DBox._calculate_box_ious, trackeval.metrics
    clear = by_trackeval(metrics.CLEAR(), pairs, iou)
    expected = {
        "HOTA": 100 * by_trackeval(metrics.HOTA(), pairs, iou)["HOTA"].mean(),
        "SO-HOTA": 100 * by_trackeval(metrics.HOTA(), pairs, dot_distance)["HOTA"].mean(),
        "IDF1": 100 * by_trackeval(metrics.Identity(), pairs, iou)["IDF1"],
        "MOTA": 100 * clear["MOTA"],
        "IDSW": clear["IDSW"],
    }
    pool = pooled(*videos, classes=("a", "b"))
    assert tracking_scores(pool) == pytest.approx(expected, abs=1e-9)
    before, after = id_switches(pool)
    assert len(after) == clear["IDSW"] > 10
    assert (before.track != after.track).all() and (before.frame < after.frame).all()


LABELS = BoxTable.of([0, 1], [[0, 0, 8, 8]] * 2, track=1)


def test_boxes_without_an_id_or_in_an_ignored_region_do_not_count():
    region = BoxTable.of([0, 1], [[0, 0, 50, 50]] * 2, ANY_CLASS, ignore=True)
    extra = BoxTable.of([0, 1], [[20, 20, 8, 8], [90, 90, 8, 8]], track=[2, -1])
    pool = pooled((BoxTable.concat([LABELS, region]), BoxTable.concat([LABELS, extra])))
    assert list(tracking_scores(pool).values()) == [100, 100, 100, 100, 0]


def test_both_sides_need_ids_and_a_repeated_id_gives_no_score():
    bare = BoxTable.of(LABELS.frame, LABELS.xywh)
    assert tracking_scores(pooled((LABELS, bare))) == tracking_scores(pooled((bare, LABELS))) == {}
    twice = BoxTable.concat([LABELS, LABELS])
    assert tracking_scores(pooled((LABELS, twice))) == dict.fromkeys(TRACKING_KEYS)
