"""The config that a command line asks for."""

from argparse import Namespace
from pathlib import Path

import torch
from detectron2.config import CfgNode

from ..config import load_config, with_overrides
from ..config.keys import AddConfig
from ..errors import InputError
from ..model_zoo import find_checkpoint
from .checkpoints.checkpointer import stored_config
from .folder import last_checkpoint

_FINE_TUNED, _EVALUATION = "output/fine_tuned", "output/evaluation"


def requested_config(args: Namespace, add_config: AddConfig) -> CfgNode:
    """From --config-file, or else from the run in OUTPUT_DIR or the checkpoint in MODEL.WEIGHTS."""
    overrides = list(args.opts)
    given = dict(zip(overrides[::2], overrides[1::2], strict=False))
    if args.config_file:
        cfg = load_config(args.config_file, overrides, add_config)
    else:
        cfg = with_overrides(_config_without_file(args, given, add_config), overrides)
    if args.eval_only and not given.get("MODEL.WEIGHTS"):
        # A config's own weights are where training starts; its result is what should be scored.
        last = last_checkpoint(Path(cfg.OUTPUT_DIR))
        cfg.MODEL.WEIGHTS = str(last.path) if last else cfg.MODEL.WEIGHTS
    require_device(cfg)
    return cfg


def require_device(cfg: CfgNode) -> None:
    if cfg.MODEL.DEVICE.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("MODEL.DEVICE is cuda, but PyTorch finds no GPU: set MODEL.DEVICE cpu")


def start_anew(cfg: CfgNode) -> CfgNode:
    """Make a checkpoint's config that of a new run, which has its own data and its own length."""
    cfg.MODEL.STDNET.ANCHOR_SIZES, cfg.DATASETS.TEST = [], ()
    cfg.SOLVER.MAX_MINUTES, cfg.OUTPUT_DIR = 0.0, _FINE_TUNED
    return cfg


def _config_without_file(args: Namespace, given: dict[str, str], add_config: AddConfig) -> CfgNode:
    # A checkpoint never chooses the folder: it may be someone else's.
    folder = Path(given.get("OUTPUT_DIR", _EVALUATION if args.eval_only else _FINE_TUNED))
    weights, cfg = given.get("MODEL.WEIGHTS"), None
    continues = not weights if args.eval_only else args.resume
    if continues and "OUTPUT_DIR" not in given and not (weights and folder.is_dir()):
        raise InputError("give --config-file, or OUTPUT_DIR with the folder of the run")
    if continues and (last := last_checkpoint(folder)):
        cfg = stored_config(last.path, add_config)
    elif weights:
        cfg = stored_config(find_checkpoint(weights), add_config)
        if cfg and not args.eval_only:
            start_anew(cfg)
    elif args.resume and (folder / "config.yaml").is_file():  # stopped before its first checkpoint
        cfg = load_config(folder / "config.yaml", add_config=add_config)
    elif continues:
        raise InputError(f"{folder}: holds no run")
    if cfg is None:
        raise InputError("give --config-file, or MODEL.WEIGHTS with one of our checkpoints")
    cfg.OUTPUT_DIR = str(folder)
    return cfg
