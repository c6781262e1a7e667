"""Whether STDnet-ST's region correlation keeps ids apart on real footage.

    python benchmarks/crossings.py DATASET... [--every N...]

The labels, which need track ids, serve as detections, so every mistake is one of linking. The
shipped model has no regions: here a region is the pixels in and around a box, less their mean.
"""

import argparse
from dataclasses import replace

import cv2
import numpy as np
import torch
from tabulate import tabulate

from stdnet_d2.boxes import centres
from stdnet_d2.data import load_dataset
from stdnet_d2.evaluation.pooling import pool_videos
from stdnet_d2.evaluation.tracking import tracking_scores
from stdnet_d2.linking import FrameDetections, VideoLinker
from stdnet_d2.ops import correlate_regions, describe_regions
from stdnet_d2.structures import BoxTable

SIDE = 16  # px
KEYS = "HOTA", "IDF1", "IDSW"


def described(image, boxes):
    regions = np.zeros((len(boxes), SIDE, SIDE, 3), np.float32)
    for region, centre in zip(regions, centres(boxes.xywh).tolist(), strict=True):
        region[:] = cv2.getRectSubPix(image, (SIDE, SIDE), centre)
    regions -= regions.mean(axis=(1, 2), keepdims=True)
    return describe_regions(torch.from_numpy(regions).permute(0, 3, 1, 2))


def link(video, every, correlate):
    linker, linked, previous = VideoLinker(0.5, video.frames.fps, live=False), [], None
    for index, image in video.frames.read():
        if index % every:
            continue
        boxes = video.labels[(video.labels.frame == index) & ~video.labels.ignore]
        found = FrameDetections(
            boxes.xyxy, np.full(len(boxes), 0.9), boxes.class_id, np.arange(len(boxes))
        )
        regions, correlation = described(image, boxes), None
        if correlate and previous is not None:
            correlation = correlate_regions(previous, regions).numpy()
        linked += linker.push(index, found, image.shape[1::-1], correlation=correlation)
        previous = regions
    return BoxTable.concat([table for _, table in linked + linker.finish()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--every", type=int, nargs="+", default=[1, 6, 12, 24])
    args = parser.parse_args()
    datasets = list(map(load_dataset, args.datasets))
    videos, rows = [video for dataset in datasets for video in dataset.videos], []
    for every in args.every:
        thinned = tuple(replace(v, labels=v.labels[v.labels.frame % every == 0]) for v in videos)
        for correlate in False, True:
            linked = {video.name: link(video, every, correlate) for video in thinned}
            pool = pool_videos(replace(datasets[0], videos=thinned), linked, "coco", True)
            rows.append([every, correlate, *map(tracking_scores(pool).get, KEYS)])
    print(tabulate(rows, ["Every", "Correlation", *KEYS], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
