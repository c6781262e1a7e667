"""One process's run of `train_net.py`: training, resuming or scoring."""

import logging
import shlex
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng

from ..config.loading import restore_config
from ..config.yaml_text import flatten
from ..errors import InputError
from ..files import DISK_FULL, atomic_path
from ..model_zoo import find_checkpoint
from ..signals import Interrupted
from .checkpoints.checkpointer import adopt_fitted_settings, stored_config
from .detector import load_detector, resolve_config
from .folder import Saved, claimed, last_checkpoint
from .logs import logging_to
from .processes import failing_together, torchrun_group
from .settings import requested_config
from .trainer import Trainer

logger = logging.getLogger(__name__)


def run(args: Namespace) -> Any:
    cfg = requested_config(args)
    folder = Path(cfg.OUTPUT_DIR)
    try:
        with torchrun_group(cfg.MODEL.DEVICE), ExitStack() as stack:
            with failing_together():
                if comm.is_main_process() and not args.eval_only:
                    stack.enter_context(claimed(folder, args.resume))
                stack.enter_context(logging_to(folder, comm.get_rank()))
            return _evaluate(cfg) if args.eval_only else _train(cfg, args.resume)
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        then = "try again" if args.eval_only else "run the same command with --resume"
        raise InputError(
            f"the disk is full: could not write {error.filename or f'to {folder}'}. "
            f"Earlier checkpoints are whole. Free some space, then {then}"
        ) from error


def _train(cfg: CfgNode, resume: bool) -> Any:
    trainer = _prepared_trainer(cfg, resume)
    try:
        return _train_until_stopped(trainer)
    except FloatingPointError as error:
        raise InputError(
            f"training diverged at iteration {trainer.iter}: {error}\nNo such weights were saved. "
            "Check the labels, or --resume with a lower SOLVER.BASE_LR"
        ) from error


def _train_until_stopped(trainer: Trainer) -> Any:
    with trainer.stop_request.listening():
        try:
            return trainer.train()
        except Interrupted:
            with failing_together():  # a launcher ends every process as soon as one has left
                trainer.save_progress()
                logger.info(
                    "Stopped. To continue, run the same command with --resume before the "
                    "settings, or: stdnet-d2 train --resume OUTPUT_DIR %s",
                    shlex.quote(trainer.cfg.OUTPUT_DIR),
                )
            raise


def _prepared_trainer(cfg: CfgNode, resume: bool) -> Trainer:
    with failing_together():
        last = last_checkpoint(Path(cfg.OUTPUT_DIR)) if resume else None
        trained = stored_config(last.path) if last else None
        if trained:
            adopt_fitted_settings(cfg, trained)
        elif cfg.MODEL.WEIGHTS:
            cfg.MODEL.WEIGHTS = find_checkpoint(cfg.MODEL.WEIGHTS)
    steps = last.steps if last else 0
    if len(set(comm.all_gather(steps))) > 1:
        raise InputError(f"every machine needs the last checkpoint in its {cfg.OUTPUT_DIR}")
    _seed(cfg, steps)
    with failing_together():
        trainer = Trainer(cfg)
        if last:
            _require_same_run(trainer.cfg, trained, last)
            trainer.resume_from(last.path)
        else:
            if resume:
                logger.info("%s holds no checkpoint: starting at the beginning", cfg.OUTPUT_DIR)
            trainer.checkpointer.start_from(cfg.MODEL.WEIGHTS)
        if comm.is_main_process():
            with atomic_path(Path(cfg.OUTPUT_DIR, "config.yaml")) as scratch:
                scratch.write_text(trainer.cfg.dump())
    return trainer


def _require_same_run(cfg: CfgNode, trained: CfgNode | None, last: Saved) -> None:
    """Refuse to resume what is another run, and report what has changed in this one."""
    if trained is None or not last.steps:
        raise InputError(f"{last.path}: holds no run to resume; start from it with MODEL.WEIGHTS")
    if cfg.DATASETS.CLASSES != trained.DATASETS.CLASSES:
        raise InputError(
            f"{last.path} has the classes {trained.DATASETS.CLASSES}, the data "
            f"{cfg.DATASETS.CLASSES}: start a new run from it with MODEL.WEIGHTS"
        )
    if last.steps > cfg.SOLVER.MAX_ITER:
        raise InputError(f"{last.path} has done {last.steps} steps: raise SOLVER.MAX_ITER")
    logger.info("Resuming from %s, after %d steps", last.path, last.steps)
    before = dict(flatten(trained))
    for key, value in flatten(restore_config(cfg.dump())):  # as its next checkpoint will have it
        if value != before[key] and key != "MODEL.WEIGHTS":
            logger.info("%s was %s, and is now %s", key, before[key], value)


def _evaluate(cfg: CfgNode) -> dict[str, Any]:
    if not cfg.MODEL.WEIGHTS:
        raise InputError(f"--eval-only needs MODEL.WEIGHTS: {cfg.OUTPUT_DIR} holds no checkpoint")
    if not cfg.DATASETS.TEST:
        raise InputError("--eval-only needs DATASETS.TEST")
    with failing_together():
        cfg = resolve_config(cfg)
        _seed(cfg, 0)
        model = load_detector(cfg)
    return Trainer.test(cfg, model)


def _seed(cfg: CfgNode, steps: int) -> None:
    """No two processes, nor a run and its resumption, draw the same samples."""
    offset = steps * comm.get_world_size() + comm.get_rank()
    seed_all_rng(None if cfg.SEED < 0 else cfg.SEED + offset)
