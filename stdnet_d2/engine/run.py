"""One run of `train_net.py`: training, resuming or scoring."""

import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng
from detectron2.utils.logger import setup_logger

from ..checkpoint import Checkpointer, adopt_fitted_settings, stored_config
from ..config import load_config, with_overrides
from ..errors import InputError
from ..model_zoo import find_checkpoint
from .trainer import Trainer


def run(args: Namespace) -> Any:
    cfg = _config(args)
    if args.eval_only:
        return _evaluate(cfg)
    last = _last_checkpoint(cfg)
    if last and not args.resume:
        raise InputError(
            f"{cfg.OUTPUT_DIR} holds an earlier run: pass --resume to continue it, "
            "or set another OUTPUT_DIR"
        )
    if last and (trained := stored_config(last)):
        adopt_fitted_settings(cfg, trained)
    _set_up(cfg)
    trainer = Trainer(cfg)
    trainer.resume_or_load(args.resume)
    if comm.is_main_process():
        Path(cfg.OUTPUT_DIR, "config.yaml").write_text(trainer.cfg.dump())
    if cfg.SEED >= 0:  # a resumed run should not see the first samples again
        seed_all_rng(cfg.SEED + comm.get_rank() + trainer.start_iter)
    try:
        return trainer.train()
    except FloatingPointError as error:
        raise InputError(
            f"training diverged at iteration {trainer.iter}; try a lower SOLVER.BASE_LR. {error}"
        ) from error


def _config(args: Namespace) -> CfgNode:
    """From --config-file, or else from the checkpoint that MODEL.WEIGHTS names."""
    overrides = list(args.opts)
    weights = dict(zip(overrides[::2], overrides[1::2], strict=False)).get("MODEL.WEIGHTS")
    if args.config_file:
        cfg = load_config(args.config_file, overrides)
    elif weights and (trained := stored_config(find_checkpoint(weights))):
        if not args.resume:  # a new run: its own folder, and in training its own data
            trained.OUTPUT_DIR = "output/evaluation" if args.eval_only else "output/fine_tuned"
            if not args.eval_only:
                trained.MODEL.STDNET.ANCHOR_SIZES, trained.DATASETS.TEST = [], ()
        cfg = with_overrides(trained, overrides)
    else:
        raise InputError("give --config-file, or MODEL.WEIGHTS with one of our checkpoints")
    if cfg.MODEL.WEIGHTS:
        cfg.MODEL.WEIGHTS = find_checkpoint(cfg.MODEL.WEIGHTS)
    if args.eval_only and not weights:
        # A config's own weights are where training starts; its result is what should be scored.
        cfg.MODEL.WEIGHTS = _last_checkpoint(cfg) or cfg.MODEL.WEIGHTS
    return cfg


def _last_checkpoint(cfg: CfgNode) -> str | None:
    tag = Path(cfg.OUTPUT_DIR, "last_checkpoint")
    return str(tag.with_name(tag.read_text().strip())) if tag.is_file() else None


def _evaluate(cfg: CfgNode) -> dict[str, Any]:
    if not cfg.MODEL.WEIGHTS:
        raise InputError(f"--eval-only needs MODEL.WEIGHTS: {cfg.OUTPUT_DIR} holds no checkpoint")
    if not cfg.DATASETS.TEST:
        raise InputError("--eval-only needs DATASETS.TEST")
    if trained := stored_config(cfg.MODEL.WEIGHTS):
        adopt_fitted_settings(cfg, trained)
    _set_up(cfg)
    model = Trainer.build_model(cfg)
    Checkpointer(model, cfg).load(cfg.MODEL.WEIGHTS)
    return Trainer.test(cfg, model)


def _set_up(cfg: CfgNode) -> None:
    rank = comm.get_rank()
    setup_logger(cfg.OUTPUT_DIR, rank, name="stdnet_d2", abbrev_name="stdnet")
    # Detectron2's running commentary goes to the log file; only its warnings reach the terminal.
    for handler in setup_logger(cfg.OUTPUT_DIR, rank).handlers[: int(rank == 0)]:
        handler.setLevel(logging.WARNING)
        handler.addFilter(lambda record: not record.exc_info)  # the exception is raised anyway
    seed_all_rng(None if cfg.SEED < 0 else cfg.SEED + rank)
