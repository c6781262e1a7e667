"""Refusing Detectron2's keys where they would have no effect.

No list says which model takes which key. The parts are built from a config that notes what is
read, so a user's own backbone, loader or hook honours a key just by reading it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from detectron2.config import CfgNode, get_cfg

from ..errors import InputError
from .files import CONFIGS, flatten, parse_settings
from .loading import chosen_keys

TRAINING = ("",)
INFERENCE = ("MODEL.", "TEST.AUG.", "INPUT.MIN_SIZE_TEST", "INPUT.MAX_SIZE_TEST")

# Those that take effect before or after the parts are built.
_READ_ELSEWHERE = {
    "CUDNN_BENCHMARK",
    "DATASETS.TEST",
    "DATASETS.TRAIN",
    "MODEL.RETINANET.NUM_CLASSES",
    "MODEL.ROI_HEADS.NUM_CLASSES",
    "MODEL.WEIGHTS",
    "OUTPUT_DIR",
    "SEED",
    "SOLVER.REFERENCE_WORLD_SIZE",
    "TEST.EXPECTED_RESULTS",
}
# Values that ask for what is done anyway.
_ALWAYS_SO = {
    "DATALOADER.ASPECT_RATIO_GROUPING": False,
    "DATALOADER.FILTER_EMPTY_ANNOTATIONS": False,
    "INPUT.MIN_SIZE_TEST": 0,
}
_INSTEAD = {
    "_SIZE_TRAIN": "Frames keep their size; INPUT.MAX_FRAME_SIDE shrinks them",
    "_SIZE_TEST": "Frames keep their size; INPUT.SCALE resizes them",
    "INPUT.CROP.": "INPUT.TRAIN_CROP_SIZE sets the crops",
    "ANCHOR_GENERATOR.": "STDnet's anchors are MODEL.STDNET.ANCHOR_SIZES",
}


class _Watched(CfgNode):
    def __getattr__(self, name: str) -> Any:
        if name in self and "note" in self.__dict__:
            self.__dict__["note"](self.__dict__["prefix"] + name)
        return super().__getattr__(name)


@contextmanager
def refusing_ignored(
    cfg: CfgNode, scope: tuple[str, ...], stored: Callable[[], CfgNode | None]
) -> Iterator[CfgNode]:
    """Yield a copy of `cfg` to build from. A key that is set, and that nothing read, is an error.

    Args:
        scope: the beginnings of the keys to check.
        stored: gives the config of the starting weights, whose leftovers are not the user's fault.
    """
    read: set[str] = set()
    yield _watched(cfg, read.add, "")

    defaults, chosen = dict(flatten(get_cfg())), chosen_keys(cfg)
    unread = {
        key: value
        for key, value in flatten(cfg)
        if key in defaults and key.startswith(scope) and key not in read | _READ_ELSEWHERE
    }
    for key, value in unread.items():
        if _ALWAYS_SO.get(key) == value and value is not None:
            continue
        if key in chosen or not (
            _spelling(value) == _spelling(defaults[key])
            or (key, _spelling(value)) in _shipped_settings()
            or (key, value) in flatten(stored() or {})
        ):
            instead = next((f". {hint}" for part, hint in _INSTEAD.items() if part in key), "")
            raise InputError(
                f"{key} is {value!r}, but nothing reads it with {cfg.MODEL.META_ARCHITECTURE} "
                f"and these settings: remove it{instead}"
            )


def _watched(node: CfgNode, note: Callable[[str], None], prefix: str) -> CfgNode:
    copy = _Watched()
    for name, value in node.items():
        is_section = isinstance(value, CfgNode)
        copy[name] = _watched(value, note, f"{prefix}{name}.") if is_section else value
    copy.__dict__.update(vars(node), note=note, prefix=prefix)  # a clone reports here too
    return copy


@cache
def _shipped_settings() -> set[tuple[str, str]]:
    """What our own bases hand down, also to the configs that need only a part of it."""
    files = (parse_settings(path.read_text("utf-8")) for path in CONFIGS.rglob("*.yaml"))
    return {(key, _spelling(value)) for settings in files for key, value in settings.items()}


def _spelling(value: Any) -> str:
    """The same for a list, a tuple and a tuple written as text."""
    return str(value).translate(str.maketrans("()", "[]", " ")).replace(",]", "]")
