"""Our tracker at its defaults, beside ByteTrack, OC-SORT and BoT-SORT at their best thresholds.

    python benchmarks/tracking.py DATASET RESULTS [--every N] [--thresholds T...] [--peers NAME...]

RESULTS holds unlinked detections, and all classes count as one. The peers are those of the
`trackers` package. They see no pictures here, so BoT-SORT does not follow the camera.
They do better without the weakest boxes; `--weakest 0` times all trackers on the same ones.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import supervision
import trackers
from tabulate import tabulate

from stdnet_d2.data import load_dataset, read_results
from stdnet_d2.evaluation.pooling import pool_videos
from stdnet_d2.evaluation.tracking import TRACKING_KEYS, tracking_scores
from stdnet_d2.linking.saved import track_table
from stdnet_d2.linking.threshold import own_threshold
from stdnet_d2.structures import BoxTable, Dataset

FPS = 30


def peer(name: str, threshold: float, fps: float):
    shared = {"frame_rate": fps, "high_conf_det_threshold": threshold}
    if name == "OC-SORT":
        return trackers.OCSORTTracker(**shared)
    # As their authors set it: a new track needs a little more than a match does.
    shared["track_activation_threshold"] = threshold + 0.1
    if name == "ByteTrack":
        return trackers.ByteTrackTracker(**shared)
    return trackers.BoTSORTTracker(**shared, enable_cmc=False)


def by_peer(name: str, threshold: float, every: int, found: BoxTable) -> BoxTable:
    tracker = peer(name, threshold, FPS / every)
    rows_of, corners, tables = dict(found.rows_by_frame()), found.xyxy, []
    for frame in range(0, found.frame.max(initial=-1) + 1, every):
        rows = rows_of.get(frame, np.zeros(0, int))
        tracked = tracker.update(supervision.Detections(corners[rows], None, found.score[rows]))
        if len(tracked):
            xywh = supervision.xyxy_to_xywh(tracked.xyxy)
            tables.append(BoxTable.of(frame, xywh, track=tracked.tracker_id))
    return BoxTable.concat(tables)


def measure(dataset: Dataset, results: dict[str, BoxTable], link: Callable) -> list:
    link(next(iter(results.values()))[:3000])  # loads or compiles what it needs
    start = time.process_time()
    linked = {name: link(found) for name, found in results.items()}
    seconds = time.process_time() - start
    pool = pool_videos(dataset, linked, "coco", class_agnostic=True)
    scores = tracking_scores(pool)
    frames = sum(len(np.unique(found.frame)) for found in results.values())
    ids = count_ids(pool, pool.detections)
    objects = count_ids(pool, pool.labels[~pool.labels.ignore])
    return [*(scores.get(key, 0) for key in TRACKING_KEYS), ids, objects, 1000 * seconds / frames]


def count_ids(pool, boxes: BoxTable) -> int:
    boxes = boxes[boxes.track >= 0]
    return len(np.unique(pool.video_of(boxes.frame) * 2**32 + boxes.track))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("results")
    parser.add_argument("--every", type=int, default=1, help="keep every nth frame")
    parser.add_argument("--thresholds", type=float, nargs="+", default=[0.2, 0.3, 0.4, 0.5])
    parser.add_argument("--peers", nargs="*", default=["ByteTrack", "OC-SORT", "BoT-SORT"])
    parser.add_argument("--weakest", type=float, default=0.1, help="score that the peers are given")
    args = parser.parse_args()

    def thinned(boxes: BoxTable) -> BoxTable:
        return boxes[boxes.frame % args.every == 0]

    dataset = load_dataset(args.dataset)
    saved = read_results(args.results, dataset)
    results = {name: thinned(found) for name, found in saved.items()}
    videos = (replace(v, labels=thinned(v.labels)) for v in dataset.videos if v.name in results)
    dataset = replace(dataset, videos=tuple(videos))

    strong = {name: found[found.score >= args.weakest] for name, found in results.items()}
    rows = []
    for name in args.peers:
        trials = [
            [name, value, *measure(dataset, strong, partial(by_peer, name, value, args.every))]
            for value in args.thresholds
        ]
        print(name, "HOTA by threshold:", {row[1]: round(row[2], 1) for row in trials}, flush=True)
        rows.append(max(trials, key=lambda row: row[2]))
    stated = max(saved.thresholds.values(), default=None)
    for name, live in (("link --live", True), ("link", False)):
        threshold = stated or (None if live else own_threshold(results.values()))
        link = partial(track_table, live=live, threshold=threshold)
        rows.append([name, threshold, *measure(dataset, results, link)])
    header = ["", "threshold", *TRACKING_KEYS, "ids", "objects", "CPU ms a frame"]
    print(tabulate(rows, header, "github", floatfmt=[*[".2f"] * 9, ".3f"], missingval="own"))


if __name__ == "__main__":
    main()
