"""Refusing keys, Detectron2's and ours, where they would have no effect.

No list says which model takes which key. The parts are built from a config that notes what is
read, so a user's own backbone, loader or hook honours a key just by reading it.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from detectron2.config import CfgNode, get_cfg

from ..errors import InputError
from .files import CONFIGS, Settings, flatten, parse_settings
from .keys import default_config
from .loading import chosen_keys

TRAINING = ("",)
INFERENCE = ("MODEL.", "TEST.AUG.", "INPUT.MIN_SIZE_TEST", "INPUT.MAX_SIZE_TEST")

# Those that take effect before or after the parts are built.
_READ_ELSEWHERE = {
    "CUDNN_BENCHMARK",
    "DATASETS.CLASSES",
    "DATASETS.MERGE_CLASSES",
    "DATASETS.TEST",
    "DATASETS.TRAIN",
    "INPUT.SCALE",
    "INPUT.TRAINED_FRAME_SIZE",
    "MODEL.LINKING.AFFINITY",
    "MODEL.LINKING.ENABLED",
    "MODEL.LINKING.METHOD",
    "MODEL.RETINANET.NUM_CLASSES",
    "MODEL.ROI_HEADS.NUM_CLASSES",
    "MODEL.WEIGHTS",
    "OUTPUT_DIR",
    "SEED",
    "SOLVER.REFERENCE_WORLD_SIZE",
    "TEST.CLASS_AGNOSTIC",
    "TEST.EXPECTED_RESULTS",
    "TEST.LIVE",
    "TEST.MAX_FRAMES_PER_VIDEO",
    "TEST.PRECISION",
    "TEST.PROTOCOL",
    "TEST.RUNTIME",
    "TEST.SCORE_THRESHOLD",
}
# Keys that are read later, or always, so reading tells nothing. They count with this setting.
_NEEDS = {
    r"(INPUT|MODEL)\.DENSE\..*": ("MODEL.META_ARCHITECTURE", "STDnetDense"),
    r"MODEL\.LINKING\.(UNCLEAR_CLASS|NAMER)|SOLVER\.NAMER_FRAMES": (
        "MODEL.LINKING.METHOD",
        "tracks",
    ),
    r"MODEL\.LINKING\.(LENGTH|AFFINITY_WEIGHT|STEADY_DEVIATION|CONFIDENCE_VAR.*|SUPPRESSION)": (
        "MODEL.LINKING.METHOD",
        "tubelets",
    ),
    r"MODEL\.LSTT\.(TRAIN_.*_FRAMES|SAMPLER|WHOLE_VIDEO)": ("MODEL.META_ARCHITECTURE", "LSTT"),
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
    "COLOR_JITTER": "STDnetDense's samples are varied by INPUT.DENSE",
    "OVERLAY_FRACTION": "STDnetDense's samples are varied by INPUT.DENSE",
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

    settings, chosen = dict(flatten(cfg)), chosen_keys(cfg)
    defaults, standard = dict(flatten(default_config())), dict(flatten(get_cfg()))
    for key, value in settings.items():
        if key not in defaults or not key.startswith(scope):
            continue
        cause = _why_ignored(key, settings, read | _READ_ELSEWHERE)
        is_default = _spelling(value) == _spelling(defaults[key])
        # Ours ask for nothing when they are off, or back at their default.
        is_so = _ALWAYS_SO.get(key, ...) == value if key in standard else is_default or not value
        if not cause or is_so:
            continue
        if key in chosen or not (
            is_default
            or (key, _spelling(value)) in _shipped_settings()
            or (key, value) in flatten(stored() or {})
        ):
            instead = next((f". {hint}" for part, hint in _INSTEAD.items() if part in key), "")
            raise InputError(f"{key} is {value!r}, but {cause}: remove it{instead}")


def _why_ignored(key: str, settings: Settings, read: set[str]) -> str | None:
    if ".DENSE." in key and settings["MODEL.LSTT.PLANES"]:
        return None
    for pattern, (other, needed) in _NEEDS.items():
        if re.fullmatch(pattern, key):
            return None if settings[other] == needed else f"it needs {other} {needed}"
    if key in read:
        return None
    return f"nothing reads it with {settings['MODEL.META_ARCHITECTURE']} and these settings"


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
