"""Matching a detector's classes to a dataset's by name."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..names import folded
from ..structures import ANY_CLASS, BoxTable


def class_name(classes: Sequence[str], class_id: int) -> str:
    """Results read without their dataset may hold classes that have only a number."""
    return classes[class_id] if 0 <= class_id < len(classes) else f"class {class_id + 1}"


def shared_names(names: Sequence[str], others: Sequence[str]) -> bool:
    return not set(map(_plain, names)).isdisjoint(map(_plain, others))


def match_by_number(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether one side has only stand-ins, such as "class 2", that the other does not share."""
    return not shared_names(names, others) and (are_numbers(names) or are_numbers(others))


def are_numbers(names: Sequence[str]) -> bool:
    return bool(names) and all(re.fullmatch(r"(class )?\d+", name) for name in names)


def renumbered(boxes: BoxTable, names: Sequence[str], classes: list[str]) -> BoxTable:
    """`boxes`, whose class ids index `names`, with ids that index `classes`.

    Letter case does not matter. Names that `classes` lacks are appended to it, so they never count
    as one of its own.
    """
    known = {name: i for i, name in enumerate(classes)}
    alike = {_plain(name): i for name, i in known.items()}
    new_ids = []
    for class_id in range(max(len(names), boxes.class_id.max(initial=-1) + 1)):
        name = class_name(names, class_id)
        new_ids.append(known.get(name, alike.get(_plain(name), len(classes))))
        if new_ids[-1] == len(classes):
            classes.append(name)
    # The last entry keeps ANY_CLASS as it is.
    return replace(boxes, class_id=np.array([*new_ids, ANY_CLASS])[boxes.class_id])


def _plain(name: str) -> str:
    return folded(name.strip())
