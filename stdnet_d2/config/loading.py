"""Reading a config safely, and checking it."""

from collections.abc import Sequence
from pathlib import Path

import yaml
from detectron2.config import CfgNode

from ..errors import InputError
from .keys import default_config

_PACKAGE = Path(__file__).parents[1]
# Inside an installed package, or beside it in a checkout.
CONFIGS = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"

_CHOICES = {
    "MODEL.STDNET.PADDING": ("batch", "strip"),
    "MODEL.LINKING.METHOD": ("tubelets", "tracks"),
    "MODEL.LINKING.AFFINITY": ("iou", "correlation"),
    "MODEL.LSTT.SAMPLER": ("progressive", "uniform", "random"),
    "MODEL.RPN.BBOX_REG_LOSS_TYPE": ("smooth_l1", "giou"),
    "MODEL.ROI_BOX_HEAD.BBOX_REG_LOSS_TYPE": ("smooth_l1", "giou"),
    "INPUT.FORMAT": ("BGR", "RGB"),
    "INPUT.RANDOM_FLIP": ("horizontal", "vertical", "none"),
    "SOLVER.OPTIMIZER": ("SGD", "AdamW"),
    "TEST.PRECISION": ("auto", "bf16", "fp32", "plain"),
    "TEST.PROTOCOL": ("coco", "visdrone", "uavdt"),
}


def load_config(config_file: str | Path, overrides: Sequence[str] = ()) -> CfgNode:
    """Read a YAML file, or one of ours such as "UAVDT/stdnet_st.yaml", then KEY VALUE pairs."""
    candidates = Path(config_file), CONFIGS / str(config_file).removeprefix("configs/")
    path = next((p for p in candidates if p.is_file()), None)
    if path is None:
        raise InputError(f"{config_file}: no such config file, here or in {CONFIGS}")
    cfg = default_config()
    try:
        cfg.merge_from_file(str(path), allow_unsafe=False)
    except (yaml.YAMLError, KeyError, ValueError, TypeError, AssertionError) as error:
        raise InputError(f"{path}: {error}") from error
    return with_overrides(cfg, overrides)


def with_overrides(cfg: CfgNode, overrides: Sequence[str]) -> CfgNode:
    """Apply KEY VALUE pairs to `cfg`, and check the result."""
    if len(overrides) % 2:
        raise InputError(f"settings come in KEY VALUE pairs, but got: {' '.join(overrides)}")
    for key, value in zip(overrides[::2], overrides[1::2], strict=True):
        if key in ("DATASETS.TRAIN", "DATASETS.TEST") and not value.startswith(("(", "[")):
            value = repr((value,))  # one dataset needs no tuple syntax
        elif key in ("OUTPUT_DIR", "MODEL.WEIGHTS"):
            value = repr(value)  # a folder named 2024 is no number
        try:
            cfg.merge_from_list([key, value])
        except (ValueError, AssertionError) as error:
            raise InputError(f"{key} {value}: {error}") from error
    _check(cfg)
    return cfg


def _check(cfg: CfgNode) -> None:
    for key, choices in _CHOICES.items():
        value = cfg
        for part in key.split("."):
            value = value[part]
        if value not in choices:
            raise InputError(f"{key} is {value!r}; choose from {', '.join(choices)}")
    stdnet = cfg.MODEL.STDNET
    if cfg.MODEL.META_ARCHITECTURE == "STDnet" and cfg.MODEL.RESNETS.DEPTH != 50:
        raise InputError("STDnet's depth is MODEL.RESNETS.STAGE_BLOCKS, such as [3, 4, 23, 3]")
    if stdnet.REGION_SIZE % 4 or stdnet.REGION_SIZE < 24:
        raise InputError("MODEL.STDNET.REGION_SIZE must be a multiple of 4, and at least 24")
    if any(len(size) != 2 or min(size) <= 0 for size in stdnet.ANCHOR_SIZES):
        raise InputError("MODEL.STDNET.ANCHOR_SIZES must be [[width, height], ...], all above 0")
    if 0 < cfg.INPUT.TRAIN_CROP_SIZE < stdnet.REGION_SIZE:
        raise InputError("INPUT.TRAIN_CROP_SIZE must be at least MODEL.STDNET.REGION_SIZE")
    if cfg.MODEL.LINKING.LENGTH < 1:
        raise InputError("MODEL.LINKING.LENGTH must be at least 1")
    lstt = cfg.MODEL.LSTT
    if lstt.LONG_TERM_FRAMES and not lstt.SHORT_TERM_FRAMES:
        raise InputError("MODEL.LSTT.LONG_TERM_FRAMES act through SHORT_TERM_FRAMES, which is 0")
    if lstt.SHORT_TERM_FRAMES + lstt.LONG_TERM_FRAMES > 20:
        raise InputError(
            "MODEL.LSTT takes up to 20 reference frames: their reach doubles every two"
        )
    if lstt.CHANNELS % (4 * lstt.HEADS):
        raise InputError("MODEL.LSTT.CHANNELS must be a multiple of 4 × HEADS")
