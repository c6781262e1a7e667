"""The peers in wild.py. Each takes a video and gives its detections."""

import cv2
import numpy as np
import yolo_peer

from stdnet_d2.data import BoxTable, Dataset, load_dataset
from stdnet_d2.data.planes import MomentWindow, aligned

_LARGEST = 64  # px: larger blobs are no small objects


def blobs(index, mask, strength=None):
    """Ranked by their area, or by their highest `strength`."""
    mask = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    rank = stats[:, cv2.CC_STAT_AREA].astype(float)
    if strength is not None:
        rank = np.zeros(count)
        np.maximum.at(rank, labels[mask > 0], strength[mask > 0])
    kept = np.flatnonzero((stats[1:, 2:4].max(axis=1) <= _LARGEST) & (stats[1:, 4] > 1)) + 1
    return BoxTable.of(index, stats[kept, :4], score=rank[kept] / (rank[kept] + 30))


def background_subtraction(video):
    model = cv2.createBackgroundSubtractorMOG2()
    return BoxTable.concat(
        [blobs(n, model.apply(image) == 255) for n, image in video.frames.read()]
    )


def frame_difference(video):
    """What differs from both a past and a future frame, once aligned as for our own model."""
    window, tables = MomentWindow([5, 5, 5], live=False), []

    def moments():
        for _, image in video.frames.read():
            yield from window.push(image)
        yield from window.finish()

    for index, moment in enumerate(moments()):
        grey, pose = moment.frame.pixels, moment.frame.pose
        others = (aligned(r.pixels, pose.to(r.pose), grey) for r in moment.references[:2])
        change = np.minimum(*(cv2.absdiff(grey, other) for other in others))
        change = cv2.GaussianBlur(change.astype(np.float32), (0, 0), 1)
        tables.append(blobs(index, change > max(4 * change.mean(), 3), change))
    return BoxTable.concat(tables)


def trained_yolo(data, folder, minutes):
    folder = folder.absolute()
    yolo_peer.train(load_dataset(data), minutes, folder)
    return lambda video: yolo_peer.detect(Dataset("", (), (video,), ""), folder)[video.name]
