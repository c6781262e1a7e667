"""Config keys, and loading a config safely."""

from collections.abc import Sequence
from pathlib import Path

import torch
import yaml
from detectron2.config import CfgNode, get_cfg
from detectron2.utils.file_io import PathManager

from . import imagenet, modeling  # noqa: F401  (they register a weight source and the models)
from .data.catalog import register_datasets
from .errors import InputError

PathManager.set_logging(False)  # iopath's telemetry has nowhere to go, and prints a traceback

_PACKAGE = Path(__file__).parent
# In an installed package, or beside it in a checkout.
CONFIGS = next((p for p in [_PACKAGE / "configs"] if p.is_dir()), _PACKAGE.parent / "configs")

_CHOICES = {
    "MODEL.STDNET.PADDING": ("batch", "strip"),
    "MODEL.LINKING.AFFINITY": ("iou", "correlation"),
    "MODEL.RPN.BBOX_REG_LOSS_TYPE": ("smooth_l1", "giou"),
    "MODEL.ROI_BOX_HEAD.BBOX_REG_LOSS_TYPE": ("smooth_l1", "giou"),
    "INPUT.FORMAT": ("BGR", "RGB"),
    "INPUT.RANDOM_FLIP": ("horizontal", "vertical", "none"),
    "SOLVER.OPTIMIZER": ("SGD", "AdamW"),
    "TEST.PRECISION": ("auto", "bf16", "fp32", "plain"),
    "TEST.PROTOCOL": ("coco", "visdrone", "uavdt"),
}


def add_stdnet_config(cfg: CfgNode) -> None:
    """Add this project's keys to a Detectron2 config, and register its models and datasets."""
    register_datasets()
    cfg.MODEL.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

    stdnet = cfg.MODEL.STDNET = CfgNode()
    # Widths and depths of conv2 to conv5. These are ResNet-50's.
    stdnet.STAGE_CHANNELS = [256, 512, 1024, 2048]
    stdnet.STAGE_BLOCKS = [3, 4, 6, 3]
    stdnet.BOTTLENECK = True
    stdnet.RCN_CHANNELS = 64
    stdnet.RPN_CHANNELS = 256
    # A region's side in pixels. Objects with a longer side are ignored in training.
    stdnet.REGION_SIZE = 32
    # m_t, the regions kept from a frame. Those at or under the threshold skip conv4.
    stdnet.MAX_REGIONS = 100
    stdnet.REGION_SCORE_THRESH = 0.1
    # RCN peaks an image in training, beside one region on each object.
    stdnet.TRAIN_REGIONS = 32
    # Between regions in conv4: "batch" is STDnet++'s (Fig. 4b), "strip" STDnet's (Fig. 4a).
    stdnet.PADDING = "batch"
    # [[width, height], ...]. If empty, training fits NUM_ANCHORS to the data by k-means.
    stdnet.ANCHOR_SIZES = []
    stdnet.NUM_ANCHORS = 6
    stdnet.PROPOSALS_PER_REGION = 8
    # At inference, proposals with less objectness skip conv5.
    stdnet.PROPOSAL_SCORE_THRESH = 0.05
    # The IoU from which a box votes on a detection's position.
    stdnet.VOTE_THRESH = 0.5
    # True: one box an object, with its likeliest class. False: classes are detected apart.
    stdnet.CLASSES_COMPETE = True

    linking = cfg.MODEL.LINKING = CfgNode()
    # The columns of Table 1: linking at all, Eq. 6, Eq. 1 ("iou") or Eq. 4, and dummy nodes.
    linking.ENABLED = False
    linking.CONFIDENCE_VARIABILITY = True
    linking.AFFINITY = "iou"
    linking.SUPPRESSION = False
    linking.LENGTH = 4  # τ
    linking.AFFINITY_WEIGHT = 1.0  # λ
    linking.STEADY_DEVIATION = 0.02  # κ

    # The model's class names. Training fills them in from the data.
    cfg.DATASETS.CLASSES = []
    # Train and score all classes as one.
    cfg.DATASETS.MERGE_CLASSES = False

    # The side of training crops, in native pixels; 0 trains on whole frames.
    cfg.INPUT.TRAIN_CROP_SIZE = 0
    # The share of crops placed on an object. The others fall anywhere.
    cfg.INPUT.OBJECT_CROP_FRACTION = 0.7
    # The largest relative change of contrast and brightness.
    cfg.INPUT.COLOR_JITTER = 0.0
    # Memory for shuffling decoded samples, over all of a process's workers.
    cfg.DATALOADER.SHUFFLE_BUFFER_MB = 512

    cfg.SOLVER.OPTIMIZER = "SGD"

    cfg.TEST.PROTOCOL = "coco"
    cfg.TEST.CLASS_AGNOSTIC = False
    # Score only the start of each video, for quick checks; 0 scores every frame.
    cfg.TEST.MAX_FRAMES_PER_VIDEO = 0
    # "auto" is bf16 where the processor has it, else fp32. "plain" also skips all other tuning.
    cfg.TEST.PRECISION = "auto"


def default_config() -> CfgNode:
    cfg = get_cfg()
    add_stdnet_config(cfg)
    return cfg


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
    if stdnet.REGION_SIZE % 4 or stdnet.REGION_SIZE < 24:
        raise InputError("MODEL.STDNET.REGION_SIZE must be a multiple of 4, and at least 24")
    if any(len(size) != 2 or min(size) <= 0 for size in stdnet.ANCHOR_SIZES):
        raise InputError("MODEL.STDNET.ANCHOR_SIZES must be [[width, height], ...], all above 0")
    if 0 < cfg.INPUT.TRAIN_CROP_SIZE < stdnet.REGION_SIZE:
        raise InputError("INPUT.TRAIN_CROP_SIZE must be at least MODEL.STDNET.REGION_SIZE")
    if cfg.MODEL.LINKING.LENGTH < 1:
        raise InputError("MODEL.LINKING.LENGTH must be at least 1")
