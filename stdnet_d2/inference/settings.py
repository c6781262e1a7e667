"""All that the pipeline needs to know of a model. It comes from a config or from an ONNX file."""

import math
from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields, replace
from functools import reduce
from typing import Any

from ..errors import InputError
from ..naming.namer import Namer

_MAX_LAG = 1000  # that many frames are held in memory
MAX_SCALE = 8


def _key(name: str, default: Any, *, fixed: bool = False, valid: Any = lambda _: True) -> Any:
    """A field that mirrors a config key. A `fixed` one belongs to the weights."""
    return field(default=default, metadata={"key": name, "fixed": fixed, "valid": valid})


def _one_of(*choices: str) -> Any:
    return lambda value: value in choices


def _between(low: float, high: float) -> Any:
    return lambda value: low <= value <= high


def _whole_numbers(high: float) -> Any:
    return lambda values: all(type(value) is int and 0 < value <= high for value in values)


def _moderate_numbers(values: tuple[Any, ...]) -> bool:
    return all(type(value) in (int, float) and abs(value) < 1e6 for value in values)


@dataclass(frozen=True)
class Settings:
    """The defaults are those of a lite model whose ONNX file has no format version."""

    architecture: str = _key("MODEL.META_ARCHITECTURE", "STDnetLite", fixed=True)
    classes: tuple[str, ...] = _key(
        "DATASETS.CLASSES", (), fixed=True, valid=lambda names: all(type(n) is str for n in names)
    )
    classes_compete: bool = _key("MODEL.CLASSES_COMPETE", True, fixed=True)
    threshold: float = _key("TEST.SCORE_THRESHOLD", 0.5, valid=_between(0, 1))
    lowest_score: float = _key("MODEL.ROI_HEADS.SCORE_THRESH_TEST", 0.0, valid=_between(0, 1))
    max_detections: int = _key("TEST.DETECTIONS_PER_IMAGE", 100_000, valid=_between(1, math.inf))
    precision: str = _key("TEST.PRECISION", "auto", valid=_one_of("auto", "bf16", "fp32", "plain"))

    color_format: str = _key("INPUT.FORMAT", "BGR", fixed=True, valid=_one_of("BGR", "RGB"))
    motion_lags: tuple[int, ...] = _key(
        "INPUT.MOTION_LAGS", (), fixed=True, valid=_whole_numbers(_MAX_LAG)
    )
    plane_distances: tuple[int, ...] = _key(
        "MODEL.DENSE.DISTANCES", (), fixed=True, valid=_whole_numbers(_MAX_LAG)
    )
    lstt_planes: bool = _key("MODEL.LSTT.PLANES", False, fixed=True)
    scale: float = _key("INPUT.SCALE", 0.0, valid=_between(0, MAX_SCALE))
    max_frame_side: int = _key("INPUT.MAX_FRAME_SIDE", 0, valid=_between(0, math.inf))
    trained_frame_size: tuple[int, ...] = _key(
        "INPUT.TRAINED_FRAME_SIZE",
        (),
        valid=lambda size: len(size) in (0, 2) and all(type(n) is int and n > 0 for n in size),
    )

    link: bool = _key("MODEL.LINKING.ENABLED", True)
    link_method: str = _key("MODEL.LINKING.METHOD", "tracks", valid=_one_of("tracks", "tubelets"))
    affinity: str = _key("MODEL.LINKING.AFFINITY", "iou", valid=_one_of("iou", "correlation"))
    unclear_class: str = _key("MODEL.LINKING.UNCLEAR_CLASS", "")
    namer: tuple[float, ...] = _key("MODEL.LINKING.NAMER", (), valid=_moderate_numbers)
    tubelet_length: int = _key("MODEL.LINKING.LENGTH", 4, valid=_between(1, _MAX_LAG))
    affinity_weight: float = _key("MODEL.LINKING.AFFINITY_WEIGHT", 1.0, valid=math.isfinite)
    confidence_variability: bool = _key("MODEL.LINKING.CONFIDENCE_VARIABILITY", True)
    steady_deviation: float = _key("MODEL.LINKING.STEADY_DEVIATION", 0.02, valid=math.isfinite)
    suppression: bool = _key("MODEL.LINKING.SUPPRESSION", False)

    def __post_init__(self) -> None:
        if self.link and self.link_method == "tubelets" and self.suppression and not self.correlate:
            raise InputError("MODEL.LINKING.SUPPRESSION needs MODEL.LINKING.AFFINITY correlation")
        if self.correlate and self.architecture not in ("STDnet", "STDnetLite"):
            raise InputError("MODEL.LINKING.AFFINITY: only STDnet has regions to correlate")
        if self.namer and len(self.namer) != Namer.count_numbers(len(self.classes)):
            raise InputError(
                f"MODEL.LINKING.NAMER is not one for {len(self.classes)} classes: set it to []"
            )

    @classmethod
    def of_config(cls, cfg: Any) -> "Settings":
        values = {f.name: reduce(getattr, f.metadata["key"].split("."), cfg) for f in fields(cls)}
        numbers = range(1, cfg.MODEL.ROI_HEADS.NUM_CLASSES + 1)
        return cls().updated(values | {"classes": values["classes"] or [*map(str, numbers)]})

    def updated(self, values: Mapping[str, Any]) -> "Settings":
        """With other values, by field name. They may be text, as a user or a file gives them."""
        known = (f for f in fields(self) if f.name in values)
        return replace(self, **{f.name: _checked(f, values[f.name]) for f in known})

    def with_overrides(self, overrides: Sequence[str]) -> "Settings":
        """With KEY VALUE pairs applied."""
        names = {f.metadata["key"]: f.name for f in fields(self) if not f.metadata["fixed"]}
        if len(overrides) % 2:
            raise InputError(f"settings come in KEY VALUE pairs, but got: {' '.join(overrides)}")
        if unknown := [key for key in overrides[::2] if key not in names]:
            raise InputError(
                f"{unknown[0]}: an ONNX model takes only {', '.join(names)}. "
                "A checkpoint, or a zoo model with the runtime torch, takes any key"
            )
        keys, values = overrides[::2], overrides[1::2]
        return self.updated({names[key]: value for key, value in zip(keys, values, strict=True)})

    @property
    def dense(self) -> bool:
        return self.architecture == "STDnetDense"

    @property
    def correlate(self) -> bool:
        return self.link and self.affinity == "correlation"

    @property
    def gives_tracks(self) -> bool:
        return self.link and self.link_method == "tracks"

    @property
    def uses_namer(self) -> bool:
        return self.gives_tracks and self.classes_compete and bool(self.namer)

    @property
    def result_classes(self) -> tuple[str, ...]:
        """The model's classes, and the name for tracks that are none of them clearly."""
        added = self.names_unclear_tracks and self.unclear_class not in self.classes
        return (*self.classes, self.unclear_class) if added else self.classes

    @property
    def names_unclear_tracks(self) -> bool:
        return self.gives_tracks and bool(self.unclear_class) and len(self.classes) > 1


def _checked(setting: Field, given: Any) -> Any:
    kind: Any = type(setting.default)
    value = given
    if isinstance(value, str) and kind is not str:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = literal_eval(value)
    if (kind, type(value)) in ((tuple, list), (float, int)):
        value = kind(value)
    if type(value) is not kind or not setting.metadata["valid"](value):
        raise InputError(f"{setting.metadata['key']} cannot be {given!r:.80}")
    return value
