"""What a whole config must satisfy before anything is built from it."""

import re
from collections.abc import Iterator
from math import inf
from typing import Any

from detectron2 import modeling
from detectron2.config import CfgNode

from ..errors import InputError
from .files import flatten
from .model_checks import check_models

_CHOICES = {
    "MODEL.STDNET.PADDING": ("batch", "strip"),
    "MODEL.STDNET.HEAD": ("anchors", "cells"),
    "MODEL.LINKING.METHOD": ("tubelets", "tracks"),
    "MODEL.LINKING.AFFINITY": ("iou", "correlation"),
    "MODEL.LSTT.SAMPLER": ("progressive", "uniform", "random"),
    "MODEL.LSTT.MOTION_INPUT": ("differences", "maps"),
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
    "SOLVER.CLIP_GRADIENTS.CLIP_TYPE": ("value", "norm", "full_model"),
    "SOLVER.OPTIMIZER": ("SGD", "AdamW", "Muon"),
    "TEST.PRECISION": ("auto", "bf16", "fp32", "plain"),
    "TEST.RUNTIME": ("auto", "torch", "onnxruntime", "openvino"),
    "TEST.PROTOCOL": ("coco", "visdrone", "uavdt"),
}
_REGISTRIES = {
    "MODEL.META_ARCHITECTURE": modeling.META_ARCH_REGISTRY,
    "MODEL.BACKBONE.NAME": modeling.BACKBONE_REGISTRY,
    "MODEL.ROI_HEADS.NAME": modeling.ROI_HEADS_REGISTRY,
    "MODEL.PROPOSAL_GENERATOR.NAME": modeling.PROPOSAL_GENERATOR_REGISTRY,
    "MODEL.ANCHOR_GENERATOR.NAME": modeling.ANCHOR_GENERATOR_REGISTRY,
    "MODEL.RPN.HEAD_NAME": modeling.RPN_HEAD_REGISTRY,
}
_RANGES = {
    r"SOLVER\.(MAX_ITER|CHECKPOINT_PERIOD|IMS_PER_BATCH)": (1, inf),
    r"MODEL\.(LSTT\.(HEADS|AGGREGATION_LAYERS)|STDNET\.MAX_REGIONS|LINKING\.LENGTH)": (1, inf),
    r"SOLVER\.(BASE_LR|MAX_MINUTES|WEIGHT_DECAY|WARMUP_ITERS|NAMER_FRAMES)": (0, inf),
    r"INPUT\.(TRAIN_CROP_SIZE|MAX_FRAME_SIDE)": (0, inf),
    r"TEST\.(MAX_FRAMES_PER_VIDEO|DETECTIONS_PER_IMAGE)": (0, inf),
    "TEST.SCORE_THRESHOLD": (0, 1),
}
# Far above real use. They stop one wild integer from taking all memory as the model is built.
_LIMITS = {
    r"MODEL\..*(BLOCKS|LAYERS|LEVELS|NUM_CONVS?|NUM_FC)": 100,
    r"MODEL\..*(CHANNELS|HIDDEN|DIMS?|GROUPS?|HEADS|POINTS|RESOLUTION|REGION_SIZE)": 8192,
    r"MODEL\..*": 1_000_000,
    "INPUT.MOTION_LAGS": 300,
    "SEED": 2**31,
}


def check_config(cfg: CfgNode) -> None:
    settings = dict(flatten(cfg))
    registered = {key: sorted(name for name, _ in names) for key, names in _REGISTRIES.items()}
    registered["MODEL.PROPOSAL_GENERATOR.NAME"].append("RegionRPN")  # STDnet builds it itself
    for key, choices in {**_CHOICES, **registered}.items():
        if settings[key] not in choices:
            yours = ", or import the module that registers yours" * (key in registered)
            raise InputError(f"{key} is {settings[key]!r}; choose from {', '.join(choices)}{yours}")
    for key, value in settings.items():
        limit = next((n for pattern, n in _LIMITS.items() if re.fullmatch(pattern, key)), None)
        if limit and any(isinstance(n, int) and abs(n) > limit for n in leaves(value)):
            raise InputError(f"{key} may be up to {limit:,}")
        for pattern, (low, high) in _RANGES.items():
            if re.fullmatch(pattern, key) and not low <= value <= high:
                raise InputError(f"{key} must be at least {low}" + f", up to {high}" * (high < inf))
    if not re.fullmatch(r"(cpu|cuda|meta)(:\d+)?", cfg.MODEL.DEVICE):
        raise InputError(f"MODEL.DEVICE is {cfg.MODEL.DEVICE!r}; choose cpu or cuda")
    size = cfg.INPUT.TRAINED_FRAME_SIZE
    if size and not (len(size) == 2 and all(isinstance(side, int) and side > 0 for side in size)):
        raise InputError("INPUT.TRAINED_FRAME_SIZE is [width, height] in pixels, or []")
    for pair in cfg.SOLVER.LR_FACTORS:
        if [type(leaf) for leaf in leaves(pair)] not in ([str, float], [str, int]):
            raise InputError("SOLVER.LR_FACTORS takes pairs, such as [['backbone', 0.1]]")
    try:
        check_models(cfg)
    except TypeError as error:
        raise InputError(f"a list under MODEL has the wrong form: {error}") from error


def leaves(value: Any) -> Iterator[Any]:
    """The single values in nested lists."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value
