"""Results that cannot be for these labels, or whose score is likely not what the user is after."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..data.labelled_frames import BENCHMARKS
from ..errors import InputError
from ..structures import Dataset, Results
from .overlaps import find_near_centres
from .pooling import Pool
from .scores import Scores

_FEWEST_PAIRS = 5  # of a label and its detection, from which their classes are compared


def require_same_footage(dataset: Dataset, results: Results) -> None:
    """Refuse results that were made from a video of another size or length."""
    for video in dataset.videos:
        size = length = None
        with suppress(InputError):  # scoring needs no frames
            size = video.size if video.name in results.sizes else None
            if video.frames and len(video.frames.indices) > 1:
                length = video.frames.indices[-1] + 1
        if size and size != results.sizes[video.name]:
            raise InputError(
                "{}: the results are for frames of {}×{} px, but the labels for {}×{}".format(
                    video.name, *results.sizes[video.name], *size
                )
            )
        last = results[video.name].frame.max(initial=0) + 1 if video.name in results else 0
        if (
            length
            and video.labelled is None
            and last > length + 2
            and dataset.layout not in BENCHMARKS
        ):
            raise InputError(
                f"{video.name}: the results reach frame {last:,}, but the labelled video ends at "
                f"frame {length:,}"
            )


def find_doubts(pool: Pool, scores: Scores) -> Iterator[str]:
    found, labels, plan = pool.detections, pool.labels, pool.class_plan
    yield from plan.notes()

    if not plan.names and len(found) and labels.class_id[~labels.ignore].any():
        # UAVDT's result format, for one, puts a constant 1 where the class would be.
        if not found.class_id.any():
            yield (
                f"every detection is of class 1 ({pool.dataset.classes[0]}), so the other classes "
                "score 0; if the detector tells no classes apart, pass --class-agnostic"
            )
        elif _has_other_class_order(pool):
            yield (
                "most detections lie on labels of another class, and the results do not name their "
                "classes; list the detector's, one a line, in a classes.txt beside the results"
            )

    if len(found) > 1 and (found.score == 1).all():
        yield "the results have no scores to rank by; Ultralytics saves them with save_conf=True"

    if scores.get("HOTA", 0) is None:
        yield "the tracking scores are undefined, since a track id stands twice in one frame"

    if pool.unlisted:
        yield (
            "the results cover frames that were not labelled "
            f"({sum(pool.unlisted.values()):,}, the first in {next(iter(pool.unlisted))}); "
            "their detections are not scored"
        )


def _has_other_class_order(pool: Pool) -> bool:
    detection, label, _ = find_near_centres(pool.detections, pool.labels)
    best_first = np.argsort(-pool.detections.score[detection], kind="stable")
    pairs = best_first[np.unique(label[best_first], return_index=True)[1]]
    pairs = pairs[~pool.labels.ignore[label[pairs]]]
    agree = pool.detections.class_id[detection[pairs]] == pool.labels.class_id[label[pairs]]
    return len(pairs) >= _FEWEST_PAIRS and 2 * agree.sum() < len(pairs)
