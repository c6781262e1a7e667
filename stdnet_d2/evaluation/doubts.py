"""Results that can be scored, but whose score is likely not the one the user is after."""

from collections.abc import Iterator

from .pooling import Pool


def find_doubts(pool: Pool) -> Iterator[str]:
    found, labels = pool.detections, pool.labels

    # UAVDT's result format, for one, puts a constant 1 where the class would be.
    if len(found) and not found.class_id.any() and labels.class_id[~labels.ignore].any():
        yield (
            f"every detection is of class 1 ({pool.dataset.classes[0]}), so the other classes "
            "score 0; if the detector tells no classes apart, pass --class-agnostic"
        )

    if pool.unlisted:
        yield (
            "the results cover frames that the labels file does not list "
            f"({sum(pool.unlisted.values()):,}, the first in {next(iter(pool.unlisted))}); "
            "their detections are not scored"
        )
