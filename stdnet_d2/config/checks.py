"""What a whole config must satisfy before anything is built from it."""

import re
from collections.abc import Iterator
from typing import Any

from detectron2 import modeling
from detectron2.config import CfgNode

from ..errors import InputError
from .yaml_text import flatten

_CHOICES = {
    "MODEL.STDNET.PADDING": ("batch", "strip"),
    "MODEL.STDNET.HEAD": ("anchors", "cells"),
    "MODEL.LINKING.METHOD": ("tubelets", "tracks"),
    "MODEL.LINKING.AFFINITY": ("iou", "correlation"),
    "MODEL.LSTT.SAMPLER": ("progressive", "uniform", "random"),
    "MODEL.RPN.BBOX_REG_LOSS_TYPE": ("smooth_l1", "giou"),
    "MODEL.ROI_BOX_HEAD.BBOX_REG_LOSS_TYPE": ("smooth_l1", "giou"),
    "MODEL.RESNETS.NORM": ("BN", "FrozenBN", "GN", "SyncBN", "nnSyncBN", "naiveSyncBN", "LN", ""),
    "INPUT.FORMAT": ("BGR", "RGB"),
    "INPUT.RANDOM_FLIP": ("horizontal", "vertical", "none"),
    "SOLVER.LR_SCHEDULER_NAME": (
        "WarmupMultiStepLR",
        "WarmupCosineLR",
        "WarmupStepWithFixedGammaLR",
    ),
    "SOLVER.WARMUP_METHOD": ("linear", "constant"),
    "SOLVER.OPTIMIZER": ("SGD", "AdamW"),
    "TEST.PRECISION": ("auto", "bf16", "fp32", "plain"),
    "TEST.RUNTIME": ("auto", "torch", "onnxruntime", "openvino"),
    "TEST.PROTOCOL": ("coco", "visdrone", "uavdt"),
}
_REGISTRIES = {
    "MODEL.META_ARCHITECTURE": modeling.META_ARCH_REGISTRY,
    "MODEL.BACKBONE.NAME": modeling.BACKBONE_REGISTRY,
    "MODEL.ROI_HEADS.NAME": modeling.ROI_HEADS_REGISTRY,
}
# Far above real use. They stop one wild number from taking all memory as the model is built.
_LIMITS = {
    r"MODEL\..*(BLOCKS|LAYERS|LEVELS|NUM_CONVS?|NUM_FC)": 100,
    r"MODEL\..*(CHANNELS|HIDDEN|DIMS?|GROUPS?|HEADS|POINTS|RESOLUTION|REGION_SIZE)": 8192,
    r"MODEL\..*": 1_000_000,
    "INPUT.MOTION_LAGS": 300,
    "SEED": 2**31,
}
_POSITIVE = (
    "SOLVER.MAX_ITER",
    "SOLVER.CHECKPOINT_PERIOD",
    "SOLVER.IMS_PER_BATCH",
    "MODEL.LSTT.HEADS",
    "MODEL.STDNET.MAX_REGIONS",
    "MODEL.LINKING.LENGTH",
)
_NOT_NEGATIVE = (
    "SOLVER.BASE_LR",
    "SOLVER.WEIGHT_DECAY",
    "SOLVER.WARMUP_ITERS",
    "INPUT.TRAIN_CROP_SIZE",
    "INPUT.MAX_FRAME_SIDE",
    "TEST.MAX_FRAMES_PER_VIDEO",
    "TEST.DETECTIONS_PER_IMAGE",
)


def check_config(cfg: CfgNode) -> None:
    settings = dict(flatten(cfg))
    registered = {key: sorted(name for name, _ in names) for key, names in _REGISTRIES.items()}
    for key, choices in {**_CHOICES, **registered}.items():
        if settings[key] not in choices:
            raise InputError(f"{key} is {settings[key]!r}; choose from {', '.join(choices)}")
    for key, value in settings.items():
        limit = next((n for pattern, n in _LIMITS.items() if re.fullmatch(pattern, key)), None)
        if limit and any(isinstance(n, int) and abs(n) > limit for n in leaves(value)):
            raise InputError(f"{key} may be up to {limit:,}")
    for key in _POSITIVE:
        if settings[key] < 1:
            raise InputError(f"{key} must be at least 1")
    for key in _NOT_NEGATIVE:
        if settings[key] < 0:
            raise InputError(f"{key} cannot be negative")
    if not re.fullmatch(r"(cpu|cuda|meta)(:\d+)?", cfg.MODEL.DEVICE):
        raise InputError(f"MODEL.DEVICE is {cfg.MODEL.DEVICE!r}; choose cpu or cuda")
    for pair in cfg.SOLVER.LR_FACTORS:
        if [type(leaf) for leaf in leaves(pair)] not in ([str, float], [str, int]):
            raise InputError("SOLVER.LR_FACTORS takes pairs, such as [['backbone', 0.1]]")
    try:
        _check_models(cfg)
    except TypeError as error:
        raise InputError(f"a list under MODEL has the wrong form: {error}") from error


def leaves(value: Any) -> Iterator[Any]:
    """The single values in nested lists."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def _check_models(cfg: CfgNode) -> None:
    stdnet = cfg.MODEL.STDNET
    if cfg.MODEL.META_ARCHITECTURE == "STDnet" and cfg.MODEL.RESNETS.DEPTH != 50:
        raise InputError("STDnet's depth is MODEL.RESNETS.STAGE_BLOCKS, such as [3, 4, 23, 3]")
    stages = 1
    if cfg.MODEL.META_ARCHITECTURE == "STDnet":
        stages = 4 if stdnet.HEAD == "anchors" else 3
    blocks, channels = cfg.MODEL.RESNETS.STAGE_BLOCKS, cfg.MODEL.RESNETS.STAGE_CHANNELS
    if min(len(blocks), len(channels)) < stages or min(*blocks, *channels) < 1:
        raise InputError(f"MODEL.RESNETS.STAGE_* need {stages} or more numbers above 0")
    if stdnet.REGION_SIZE % 4 or stdnet.REGION_SIZE < 24:
        raise InputError("MODEL.STDNET.REGION_SIZE must be a multiple of 4, and at least 24")
    if any(len(size) != 2 or min(size) <= 0 for size in stdnet.ANCHOR_SIZES):
        raise InputError("MODEL.STDNET.ANCHOR_SIZES must be [[width, height], ...], all above 0")
    if 0 < cfg.INPUT.TRAIN_CROP_SIZE < stdnet.REGION_SIZE:
        raise InputError("INPUT.TRAIN_CROP_SIZE must be at least MODEL.STDNET.REGION_SIZE")
    lags = cfg.INPUT.MOTION_LAGS
    if len(lags) > 8 or not all(isinstance(lag, int) and lag > 0 for lag in lags):
        raise InputError("INPUT.MOTION_LAGS must be up to 8 whole numbers above 0, such as [4, 16]")
    if lags and cfg.MODEL.META_ARCHITECTURE != "STDnet":
        raise InputError("INPUT.MOTION_LAGS: only STDnet takes motion as input")
    if cfg.INPUT.LOCAL_CONTRAST and cfg.MODEL.META_ARCHITECTURE not in ("STDnet", "LSTT"):
        raise InputError("INPUT.LOCAL_CONTRAST: only STDnet and LSTT take it")
    lstt = cfg.MODEL.LSTT
    if lstt.LONG_TERM_FRAMES and not lstt.SHORT_TERM_FRAMES:
        raise InputError("MODEL.LSTT.LONG_TERM_FRAMES act through SHORT_TERM_FRAMES, which is 0")
    if lstt.SHORT_TERM_FRAMES + lstt.LONG_TERM_FRAMES > 20:
        raise InputError(
            "MODEL.LSTT takes up to 20 reference frames: their reach doubles every two"
        )
    if lstt.CHANNELS % (4 * lstt.HEADS):
        raise InputError("MODEL.LSTT.CHANNELS must be a multiple of 4 × HEADS")
