import numpy as np
import pytest

from stdnet_d2.structures import ANY_CLASS, BoxTable, Dataset, Video


class BlankFrames:
    size = (90, 70)


@pytest.fixture
def random_case():
    """Makes (dataset, detections): crowded frames on a coarse grid, so that ties are common."""

    def make(seed, layout):
        rng = np.random.default_rng(seed)
        step = rng.choice([0.5, 4, 8])

        def boxes(count, longest):
            corner = rng.integers(-8 / step, 80 / step, (count, 2))
            return np.hstack([corner, rng.integers(0, longest / step + 1, (count, 2))]) * step

        videos, detections = [], {}
        for name in ("a", "b", "c"):
            count = rng.choice([0, 15, 40], p=[0.1, 0.45, 0.45])
            xywh = np.vstack([boxes(count, 24), boxes(count // 3, 130)])
            frame, class_id = rng.integers(0, 4, len(xywh)), rng.integers(0, 3, len(xywh))
            # Near twins make detections compete for labels.
            xywh = np.vstack([xywh, xywh + rng.integers(0, 2, xywh.shape) * step])
            frame, class_id = np.tile(frame, 2), np.tile(class_id, 2)
            ignore = rng.random(len(xywh)) < 0.1
            objects = BoxTable.of(frame, xywh, class_id, ~ignore, ignore=ignore)
            regions = BoxTable.of(
                rng.integers(0, 6, 10),
                np.round(boxes(10, 50)),
                ANY_CLASS,
                score=rng.random(10) < 0.3,
                ignore=True,
            )
            labels = BoxTable.concat([objects, regions])
            videos.append(Video(name, labels[rng.permutation(len(labels))], BlankFrames()))

            near = objects[rng.integers(0, len(objects) or 1, 2 * len(objects))]
            shift = rng.choice([-step, 0, 0, 0, step], near.xywh.shape)
            shift[:, 2:] = abs(shift[:, 2:])
            detections[name] = BoxTable.of(
                np.append(near.frame, rng.integers(0, 7, 30)),
                np.vstack([near.xywh + shift, boxes(30, 30)]),
                np.append(near.class_id, rng.integers(0, 4, 30)),
                rng.integers(1, 12, len(near) + 30) / 12,
            )
        return Dataset("random", ("w", "x", "y", "z"), tuple(videos), layout), detections

    return make
