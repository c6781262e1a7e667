"""One process's run of `train_net.py`: training, resuming or scoring."""

import logging
import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm

from ..config.ignored import INFERENCE, refusing_ignored
from ..config.keys import AddConfig
from ..errors import InputError
from ..files import DISK_FULL, atomic_path
from ..signals import Interrupted
from .checkpoints.checkpointer import Checkpointer, starting_config
from .detector import resolve_config
from .folder import claimed, refuse_earlier_run, set_results_aside
from .logs import logging_to
from .processes import (
    failing_together,
    follow_cpu_quota,
    listening_for_stop,
    seed_process,
    torchrun_group,
)
from .resuming import save_progress
from .settings import requested_config
from .trainer import Trainer

logger = logging.getLogger(__name__)


def run(
    args: Namespace, trainer_class: type[Trainer] | None = None, add_config: AddConfig = None
) -> Any:
    cfg, trainer_class = requested_config(args, add_config), trainer_class or Trainer
    then = "try again" if args.eval_only else "run the same command with --resume"
    with torchrun_group(cfg.MODEL.DEVICE), working_in_folder(cfg, then):
        if args.eval_only:
            return _evaluate(cfg, trainer_class)
        with failing_together():
            if not args.resume:
                refuse_earlier_run(
                    Path(cfg.OUTPUT_DIR), "pass --resume to continue it, or set another OUTPUT_DIR"
                )
        return _train(trainer_class(cfg), args.resume)


@contextmanager
def working_in_folder(cfg: CfgNode, after_a_full_disk: str) -> Iterator[None]:
    """Take OUTPUT_DIR for this run, log there, and apply the settings of the whole process."""
    folder = Path(cfg.OUTPUT_DIR)
    follow_cpu_quota()
    seed_process(cfg)
    torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
    try:
        with ExitStack() as stack:
            with failing_together():
                if comm.is_main_process():
                    stack.enter_context(claimed(folder))
                stack.enter_context(logging_to(folder, comm.get_rank()))
            yield
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise InputError(
            f"the disk is full: could not write {error.filename or f'to {folder}'}. "
            f"Earlier checkpoints are whole. Free some space, then {after_a_full_disk}"
        ) from error


def write_config(cfg: CfgNode) -> None:
    with atomic_path(Path(cfg.OUTPUT_DIR, "config.yaml")) as scratch:
        scratch.write_text(cfg.dump())


def _train(trainer: Trainer, resume: bool) -> Any:
    trainer.resume_or_load(resume)
    folder = Path(trainer.cfg.OUTPUT_DIR)
    with failing_together():
        if comm.is_main_process():
            write_config(trainer.cfg)
            if trainer.cfg.DATASETS.TEST:
                set_results_aside(folder)
    try:
        return _train_until_stopped(trainer)
    except FloatingPointError as error:
        raise InputError(
            f"training diverged at iteration {trainer.iter}: {error}\nNo such weights were saved. "
            "Check the labels, or --resume with a lower SOLVER.BASE_LR"
        ) from error


def _train_until_stopped(trainer: Trainer) -> Any:
    with listening_for_stop():
        try:
            return trainer.train()
        except Interrupted:
            with failing_together():  # a launcher ends every process as soon as one has left
                save_progress(trainer)
                logger.info(
                    "Stopped. To continue, run the same command with --resume before the "
                    "settings, or: stdnet-d2 train --resume OUTPUT_DIR %s",
                    shlex.quote(trainer.cfg.OUTPUT_DIR),
                )
            raise


def _evaluate(cfg: CfgNode, trainer_class: type[Trainer]) -> dict[str, Any]:
    if not cfg.MODEL.WEIGHTS:
        raise InputError(f"--eval-only needs MODEL.WEIGHTS: {cfg.OUTPUT_DIR} holds no checkpoint")
    if not cfg.DATASETS.TEST:
        raise InputError("--eval-only needs DATASETS.TEST")
    with failing_together():
        cfg = resolve_config(cfg)
        with refusing_ignored(cfg, INFERENCE, lambda: starting_config(cfg)) as watched:
            model = trainer_class.build_model(watched).eval()
            evaluators = [trainer_class.build_evaluator(watched, n) for n in cfg.DATASETS.TEST]
        Checkpointer(model, cfg).load(cfg.MODEL.WEIGHTS)
        if comm.is_main_process():
            set_results_aside(Path(cfg.OUTPUT_DIR))
    return trainer_class.test(cfg, model, evaluators)
