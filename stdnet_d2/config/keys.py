"""Every config key that this project adds to Detectron2's, with its default."""

from collections.abc import Callable

import torch
from detectron2.config import CfgNode, get_cfg
from detectron2.utils.file_io import PathManager

from .. import modeling  # noqa: F401  (registers the models)
from ..engine.catalog import register_datasets
from ..engine.checkpoints import imagenet  # noqa: F401  (registers timm://)
from .dense_keys import add_dense_keys
from .paper_keys import add_linking_keys, add_lstt_keys, add_stdnet_keys

AddConfig = Callable[[CfgNode], None] | None  # adds a user's own keys

PathManager.set_logging(False)  # iopath's telemetry has nowhere to go, and prints a traceback


def add_stdnet_config(cfg: CfgNode) -> None:
    """Add this project's keys to a Detectron2 config, and register its models and datasets."""
    register_datasets()
    for add in (_add_shared_keys, add_stdnet_keys, add_linking_keys, add_lstt_keys, add_dense_keys):
        add(cfg)


add_lstt_config = add_stdnet_config  # both papers share the trainer, and so its keys


def default_config(add_config: AddConfig = None) -> CfgNode:
    cfg = get_cfg()
    add_stdnet_config(cfg)
    if add_config:
        add_config(cfg)
    return cfg


def _add_shared_keys(cfg: CfgNode) -> None:
    cfg.MODEL.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
    # True: one box an object, with its likeliest class. False: classes are detected apart.
    cfg.MODEL.CLASSES_COMPETE = True
    # Widths and depths of conv2 to conv5 in our backbones. These are ResNet-50's.
    cfg.MODEL.RESNETS.STAGE_CHANNELS = [256, 512, 1024, 2048]
    cfg.MODEL.RESNETS.STAGE_BLOCKS = [3, 4, 6, 3]
    cfg.MODEL.RESNETS.BOTTLENECK = True

    # The model's class names. Training fills them in from the data.
    cfg.DATASETS.CLASSES = []
    # Train and score all classes as one.
    cfg.DATASETS.MERGE_CLASSES = False

    # [width, height] of the frames that the model learnt from. Training fills it in from the data,
    # and detection scales footage by it. Empty where the model has no one size.
    cfg.INPUT.TRAINED_FRAME_SIZE = []
    # Shrink frames with a longer side than this; 0 keeps every frame at its native size.
    cfg.INPUT.MAX_FRAME_SIDE = 0
    # Resize frames by this factor at inference; 0 chooses by INPUT.TRAINED_FRAME_SIZE.
    cfg.INPUT.SCALE = 0.0
    # The side of training crops, in native pixels; 0 trains on whole frames.
    cfg.INPUT.TRAIN_CROP_SIZE = 0
    # The share of crops placed on an object. The others fall anywhere.
    cfg.INPUT.OBJECT_CROP_FRACTION = 0.7
    # The largest relative change of contrast and brightness.
    cfg.INPUT.COLOR_JITTER = 0.0
    # The share of crops that get a second crop, with its objects, added to them.
    cfg.INPUT.OVERLAY_FRACTION = 0.0
    # STDnet also sees the differences to the frames this many frames earlier.
    cfg.INPUT.MOTION_LAGS = []
    # STDnet and LSTT also see each pixel's contrast to its surroundings.
    cfg.INPUT.LOCAL_CONTRAST = False
    # Memory for shuffling decoded samples, over all of a process's workers.
    cfg.DATALOADER.SHUFFLE_BUFFER_MB = 512

    # Train for this long. MAX_ITER then only shapes the schedule, which is stretched to fit.
    cfg.SOLVER.MAX_MINUTES = 0.0
    # Learn MODEL.LINKING.NAMER from up to so many labelled frames.
    cfg.SOLVER.NAMER_FRAMES = 0
    cfg.SOLVER.OPTIMIZER = "SGD"  # or AdamW, or Muon
    # Without SGD, [part of a weight's name, its share of BASE_LR] pairs. The first match holds.
    # A share of 0 freezes the part.
    cfg.SOLVER.LR_FACTORS = []

    # The score from which a detection or a track counts as real. `train --data` fits it.
    cfg.TEST.SCORE_THRESHOLD = 0.5
    cfg.TEST.PROTOCOL = "coco"
    cfg.TEST.CLASS_AGNOSTIC = False
    # Score from past frames alone, as on live video. Only LSTT looks ahead otherwise.
    cfg.TEST.LIVE = False
    # Score only the start of each video, for quick checks; 0 scores every frame.
    cfg.TEST.MAX_FRAMES_PER_VIDEO = 0
    # "auto" is bf16 where the processor has it, else fp32. "plain" also skips all other tuning.
    cfg.TEST.PRECISION = "auto"
    # "torch", "onnxruntime" or "openvino". "auto" is onnxruntime for a lite STDnet on a CPU.
    cfg.TEST.RUNTIME = "auto"
