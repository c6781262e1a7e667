"""Where a run starts: at the last checkpoint in its folder, or at MODEL.WEIGHTS."""

import logging
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.engine import DefaultTrainer
from detectron2.utils import comm

from ..config.files import flatten
from ..config.loading import restore_config
from ..errors import InputError
from ..model_zoo import find_checkpoint
from .checkpoints.checkpointer import adopt_fitted_settings, stored_config
from .folder import Saved, last_checkpoint
from .processes import failing_together, seed_process

logger = logging.getLogger(__name__)


def resume_or_start(trainer: DefaultTrainer, resume: bool) -> None:
    cfg = trainer.cfg
    with failing_together():
        last = last_checkpoint(Path(cfg.OUTPUT_DIR)) if resume else None
    if len(set(comm.all_gather(last.steps if last else 0))) > 1:
        raise InputError(f"every machine needs the last checkpoint in its {cfg.OUTPUT_DIR}")
    with failing_together():
        if last:
            _resume(trainer, last)
            return
        if resume:
            logger.info("%s holds no checkpoint: starting at the beginning", cfg.OUTPUT_DIR)
        trainer.checkpointer.start_from(cfg.MODEL.WEIGHTS and find_checkpoint(cfg.MODEL.WEIGHTS))


def save_progress(trainer: DefaultTrainer) -> None:
    """Between two steps, save a checkpoint, unless the last step has just done so."""
    steps = trainer.iter + 1
    if steps < trainer.max_iter and steps % trainer.cfg.SOLVER.CHECKPOINT_PERIOD:
        trainer.checkpointer.save(f"model_{trainer.iter:07d}", iteration=trainer.iter)


def _resume(trainer: DefaultTrainer, last: Saved) -> None:
    cfg, trained = trainer.cfg, stored_config(last.path)
    if trained is None or not last.steps:
        raise InputError(f"{last.path}: holds no run to resume; start from it with MODEL.WEIGHTS")
    if cfg.DATASETS.CLASSES != trained.DATASETS.CLASSES:
        raise InputError(
            f"{last.path} has the classes {trained.DATASETS.CLASSES}, the data "
            f"{cfg.DATASETS.CLASSES}: start a new run from it with MODEL.WEIGHTS"
        )
    if cfg.SOLVER.MAX_MINUTES:  # the clock ends it, after one step at the least
        trainer.max_iter = last.steps + 1
    if last.steps > trainer.max_iter:
        raise InputError(f"{last.path} has done {last.steps} steps: raise SOLVER.MAX_ITER")
    logger.info("Resuming from %s, after %d steps", last.path, last.steps)
    adopt_fitted_settings(cfg, trained)
    _log_changes(cfg, trained)

    rest = trainer.checkpointer.load(str(last.path), checkpointables=[])
    try:
        trainer.load_state_dict(rest["trainer"])
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"{last.path}: its training state does not fit: {error}") from error
    trainer.start_iter = last.steps
    if cfg.SEED >= 0:  # or the run would draw its first samples again
        seed_process(cfg, last.steps)
    if last.steps == trainer.max_iter and last.path.stem != "model_final":  # killed in between
        trainer.checkpointer.save("model_final", iteration=trainer.iter)
    elif comm.is_main_process():
        trainer.checkpointer.tag_last_checkpoint(last.path.name)


def _log_changes(cfg: CfgNode, trained: CfgNode) -> None:
    before = dict(flatten(trained))
    for key, value in flatten(restore_config(cfg.dump())):  # as its next checkpoint will have it
        if value != before.get(key) and key != "MODEL.WEIGHTS":
            logger.info("%s was %s, and is now %s", key, before.get(key), value)
