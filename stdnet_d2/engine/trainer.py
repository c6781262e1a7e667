"""Detectron2's trainer, on videos."""

import logging
import re
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import DefaultTrainer, HookBase, TrainerBase, hooks
from detectron2.evaluation import DatasetEvaluator, inference_on_dataset
from detectron2.modeling import build_model
from detectron2.utils import comm
from detectron2.utils.events import EventWriter, JSONWriter, TensorboardXWriter
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from ..data.selection import load_training_set
from ..errors import InputError
from ..signals import StopRequest, leave_process_group
from .checkpoints.checkpointer import Checkpointer
from .data.loaders import build_video_train_loader
from .data_settings import fit_config
from .detector import fastest_form
from .evaluator import VideoEvaluator
from .folder import last_checkpoint
from .optimizer import build_optimizer
from .processes import failing_together
from .progress import Progress
from .step import TrainingStep
from .video_loader import build_video_test_loader

logger = logging.getLogger(__name__)


class Trainer(DefaultTrainer):
    """Takes the classes and the anchors from the training data; `self.cfg` holds the result."""

    def __init__(self, cfg: CfgNode) -> None:
        # DefaultTrainer's own takes a GPU for granted with several processes or mixed precision.
        TrainerBase.__init__(self)
        with failing_together():
            self.dataset = load_training_set(cfg.DATASETS.TRAIN, cfg.DATASETS.MERGE_CLASSES)
            cfg = self.auto_scale_workers(fit_config(cfg, self.dataset), comm.get_world_size())
            # Built now, so that a fault in a test set does not wait for the end of training.
            self.evaluators = [self.build_evaluator(cfg, name) for name in cfg.DATASETS.TEST]
        self.cfg, self.max_iter = cfg, cfg.SOLVER.MAX_ITER
        self.stop_request = StopRequest(
            "Stopping after this step. Ctrl-C again stops without saving."
        )

        model = self.build_model(cfg)
        optimizer = self.build_optimizer(cfg, model)
        loader = self.build_train_loader(cfg)
        loader.worker_init_fn = leave_process_group
        if comm.get_world_size() > 1:
            model = DistributedDataParallel(model, broadcast_buffers=False)
        self._trainer = TrainingStep(model, loader, optimizer, cfg.SOLVER.AMP.ENABLED)
        self.scheduler = self.build_lr_scheduler(cfg, optimizer)
        self.checkpointer = Checkpointer(model, cfg, trainer=weakref.proxy(self))
        self.register_hooks(self.build_hooks())

    @classmethod
    def build_model(cls, cfg: CfgNode) -> nn.Module:
        return build_model(cfg)  # without the log of every layer

    def build_train_loader(self, cfg: CfgNode) -> Any:
        return build_video_train_loader(cfg, self.dataset)

    @classmethod
    def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> Any:
        return build_video_test_loader(cfg, dataset_name)

    @classmethod
    def build_evaluator(cls, cfg: CfgNode, dataset_name: str) -> DatasetEvaluator:
        folder = Path(cfg.OUTPUT_DIR) / "inference"
        if len(cfg.DATASETS.TEST) > 1:
            folder /= re.sub(r"[^\w-]+", "_", dataset_name).strip("_")
        return VideoEvaluator(cfg, dataset_name, folder)

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
        return build_optimizer(cfg, model)

    def build_hooks(self) -> list[HookBase]:
        def evaluate() -> dict[str, Any]:
            self._last_eval_results = self.test(
                self.cfg, self.model, self.evaluators, self.stop_request
            )
            return self._last_eval_results

        evaluation = _Evaluation(self.cfg.TEST.EVAL_PERIOD, evaluate)
        if not comm.is_main_process():
            return [hooks.LRScheduler(), evaluation]
        return [
            hooks.LRScheduler(),
            Progress(),
            hooks.PeriodicCheckpointer(self.checkpointer, self.cfg.SOLVER.CHECKPOINT_PERIOD),
            evaluation,
            hooks.PeriodicWriter(self.build_writers()),
        ]

    def build_writers(self) -> list[EventWriter]:
        folder = Path(self.cfg.OUTPUT_DIR)
        folder.mkdir(parents=True, exist_ok=True)
        return [JSONWriter(str(folder / "metrics.json")), TensorboardXWriter(str(folder))]

    def after_step(self) -> None:
        with failing_together():
            super().after_step()
            self.stop_request.raise_if_made()

    def resume_or_load(self, resume: bool = True) -> None:
        if resume and (last := last_checkpoint(Path(self.cfg.OUTPUT_DIR))):
            self.resume_from(last.path)
        else:
            self.checkpointer.start_from(self.cfg.MODEL.WEIGHTS)

    def resume_from(self, path: Path) -> None:
        rest = self.checkpointer.load(str(path), checkpointables=[])
        try:
            self.load_state_dict(rest["trainer"])
        except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
            raise InputError(f"{path}: its training state does not fit: {error}") from error
        self.start_iter = self.iter + 1
        if self.start_iter == self.max_iter and path.stem != "model_final":  # killed in between
            self.checkpointer.save("model_final", iteration=self.iter)
        elif comm.is_main_process():
            self.checkpointer.tag_last_checkpoint(path.name)

    def save_progress(self) -> None:
        """Between two steps, save a checkpoint, unless the last step has just done so."""
        steps = self.iter + 1
        if steps < self.max_iter and steps % self.cfg.SOLVER.CHECKPOINT_PERIOD:
            self.checkpointer.save(f"model_{self.iter:07d}", iteration=self.iter)

    def state_dict(self) -> dict[str, Any]:
        # Detectron2 0.6 leaves out the inner trainer, and with it the optimizer.
        return {**TrainerBase.state_dict(self), "_trainer": self._trainer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        rates = self.scheduler.base_lrs
        TrainerBase.load_state_dict(self, state)
        self._trainer.load_state_dict(state["_trainer"])
        # The config's learning rate holds, so that a run that diverged can resume with a lower one.
        self.scheduler.base_lrs = rates
        for group, rate in zip(self.optimizer.param_groups, self.scheduler.get_lr(), strict=True):
            group["lr"] = rate

    @classmethod
    def test(
        cls,
        cfg: CfgNode,
        model: nn.Module,
        evaluators: Any = None,
        stop_request: StopRequest | None = None,
    ) -> dict[str, Any]:
        """Score the model as the predictor would run it: tuned, and linked."""
        stop_request = stop_request or StopRequest()
        with failing_together():
            stop_request.raise_if_made()
        if isinstance(evaluators, DatasetEvaluator):
            evaluators = [evaluators]
        if isinstance(model, DistributedDataParallel):
            model = model.module
            # Each process has its own batch statistics. Checkpoints hold those of the first.
            for buffer in model.buffers():
                torch.distributed.broadcast(buffer, 0)
        model = fastest_form(model, cfg)
        results = OrderedDict()
        for i, name in enumerate(cfg.DATASETS.TEST):
            with failing_together():
                evaluator = evaluators[i] if evaluators else cls.build_evaluator(cfg, name)
                frames = _WatchedFrames(cls.build_test_loader(cfg, name), stop_request)
            logger.info("Scoring %d frames of %s", sum(comm.all_gather(len(frames))), name)
            with failing_together():
                results[name] = inference_on_dataset(model, frames, evaluator)
        return results.popitem()[1] if len(results) == 1 else results


class _Evaluation(hooks.EvalHook):
    def after_train(self) -> None:
        if self.trainer.iter >= self.trainer.max_iter:  # Detectron2's runs after a failed last step
            super().after_train()


class _WatchedFrames:
    """A test loader with a progress bar, which ends early when the run is to stop."""

    def __init__(self, frames: Any, stop_request: StopRequest) -> None:
        self.frames, self.stop_request = frames, stop_request

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Any]:
        hidden = None if comm.is_main_process() else True
        for batch in tqdm(self.frames, unit="frame", leave=False, disable=hidden):
            self.stop_request.raise_if_made()
            yield batch
        with failing_together():  # learn of the others' faults before waiting for their results
            pass
