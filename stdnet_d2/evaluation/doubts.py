"""Results that can be scored, but whose score is likely not the one the user is after."""

from collections.abc import Iterator

import numpy as np

from .pooling import Pool


def find_doubts(pool: Pool) -> Iterator[str]:
    found, labels = pool.detections, pool.labels

    # UAVDT's result format, for one, puts a constant 1 where the class would be.
    if len(found) and not found.class_id.any() and labels.class_id[~labels.ignore].any():
        yield (
            f"every detection is of class 1 ({pool.dataset.classes[0]}), so the other classes "
            "score 0; if the detector tells no classes apart, pass --class-agnostic"
        )

    videos = pool.dataset.videos
    if all(video.image_ids for video in videos):
        frames = np.unique(found.frame)
        numbers = pool.video_of(frames)
        unlisted = [
            (videos[number].name, frame)
            for number, frame in zip(numbers, frames - pool.first_frames[numbers], strict=True)
            if frame not in (videos[number].image_ids or ())
        ]
        if unlisted:
            yield (
                f"the results cover frames that the labels file does not list ({len(unlisted):,}, "
                f"the first in {unlisted[0][0]}); their detections count as false alarms"
            )
