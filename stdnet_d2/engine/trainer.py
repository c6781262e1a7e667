"""Detectron2's trainer, on videos."""

import re
import weakref
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import DefaultTrainer, HookBase, TrainerBase, hooks
from detectron2.evaluation import DatasetEvaluator, inference_on_dataset, verify_results
from detectron2.modeling import build_model
from detectron2.utils import comm
from detectron2.utils.events import EventStorage, EventWriter, JSONWriter, TensorboardXWriter
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from ..config.ignored import TRAINING, refusing_ignored
from ..structures import Dataset
from .catalog import training_on, training_set
from .checkpoints.checkpointer import Checkpointer, starting_config
from .clock import Clock
from .data.loaders import build_video_train_loader
from .data_settings import fit_config
from .detector import fastest_form
from .evaluator import VideoEvaluator
from .optimizer import build_optimizer
from .processes import failing_together, raise_if_stopped
from .progress import Progress, WatchedFrames
from .resuming import resume_or_start
from .step import TrainingStep
from .video_loader import VideoTestLoader, build_video_test_loader


class Trainer(DefaultTrainer):
    """Override its `build_*` methods as you would DefaultTrainer's.

    It takes the classes and the anchors from the training data; `self.cfg` holds the result.

    Args:
        dataset: what to train on in place of DATASETS.TRAIN.
    """

    def __init__(self, cfg: CfgNode, dataset: Dataset | None = None) -> None:
        # DefaultTrainer's own takes a GPU for granted with several processes or mixed precision.
        TrainerBase.__init__(self)
        with (
            failing_together(),
            refusing_ignored(cfg, TRAINING, lambda: starting_config(cfg)) as watched,
        ):
            dataset = dataset or training_set(cfg)
            with training_on(dataset):
                fitted = fit_config(watched, dataset)
                self._build(self.auto_scale_workers(fitted, comm.get_world_size()))

    def _build(self, cfg: CfgNode) -> None:
        self.cfg, self.max_iter = cfg, cfg.SOLVER.MAX_ITER
        with failing_together():
            # Built now, so that a fault in a test set does not wait for the end of training.
            self.evaluators = [self.build_evaluator(cfg, name) for name in cfg.DATASETS.TEST]
            model = self.build_model(cfg)
            optimizer = self.build_optimizer(cfg, model)
            loader = self.build_train_loader(cfg)
        if comm.get_world_size() > 1:
            model = DistributedDataParallel(model, broadcast_buffers=False)
        self._trainer = TrainingStep(model, loader, optimizer, cfg.SOLVER.AMP.ENABLED)
        self.scheduler = self.build_lr_scheduler(cfg, optimizer)
        self.checkpointer = Checkpointer(model, cfg, trainer=weakref.proxy(self))
        self.register_hooks(self.build_hooks())

    @classmethod
    def build_model(cls, cfg: CfgNode) -> nn.Module:
        return build_model(cfg)  # without the log of every layer

    @classmethod
    def build_train_loader(cls, cfg: CfgNode) -> Any:
        return build_video_train_loader(cfg)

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
        """The last one writes the metrics: put yours before it to have theirs written too."""
        cfg = self.cfg

        def evaluate() -> dict[str, Any]:
            self._last_eval_results = self.test(cfg, self.model, self.evaluators)
            return self._last_eval_results

        seconds = 60 * cfg.SOLVER.MAX_MINUTES
        built = [hooks.IterationTimer(), Clock(seconds) if seconds else hooks.LRScheduler()]
        if cfg.TEST.PRECISE_BN.ENABLED:
            loader, steps = self.build_train_loader(cfg), cfg.TEST.PRECISE_BN.NUM_ITER
            built.append(hooks.PreciseBN(cfg.TEST.EVAL_PERIOD, self.model, loader, steps))
        saving = _Saving(self.checkpointer, cfg.SOLVER.CHECKPOINT_PERIOD)
        evaluation = _Evaluation(cfg.TEST.EVAL_PERIOD, evaluate)
        if not comm.is_main_process():
            return [*built, evaluation]
        return [*built, Progress(), saving, evaluation, hooks.PeriodicWriter(self.build_writers())]

    def build_writers(self) -> list[EventWriter]:
        folder = Path(self.cfg.OUTPUT_DIR)
        folder.mkdir(parents=True, exist_ok=True)
        return [JSONWriter(str(folder / "metrics.json")), TensorboardXWriter(str(folder))]

    def train(self) -> Any:
        """DefaultTrainer's loop, except that a hook may move `max_iter`."""
        self.iter = self.start_iter
        with EventStorage(self.start_iter) as self.storage:
            try:
                self.before_train()
                while self.iter < self.max_iter:
                    self.before_step()
                    self.run_step()
                    self.after_step()
                    self.iter += 1
            finally:
                self.after_train()
        if self.cfg.TEST.EXPECTED_RESULTS and comm.is_main_process():
            verify_results(self.cfg, self._last_eval_results)
            return self._last_eval_results
        return None

    def run_step(self) -> None:
        super().run_step()
        done = self.iter + 1
        if done == self.max_iter or done % self.cfg.SOLVER.CHECKPOINT_PERIOD == 0:
            self._trainer.settle()

    def after_step(self) -> None:
        with failing_together():
            super().after_step()
            raise_if_stopped()

    def resume_or_load(self, resume: bool = True) -> None:
        """With `resume`, continue the run in OUTPUT_DIR, if any. Otherwise load MODEL.WEIGHTS."""
        resume_or_start(self, resume)

    def state_dict(self) -> dict[str, Any]:
        # Detectron2 0.6 leaves out the inner trainer, and with it the optimizer.
        return {**TrainerBase.state_dict(self), "_trainer": self._trainer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        rates = self.scheduler.base_lrs
        TrainerBase.load_state_dict(self, state)
        self._trainer.load_state_dict(state["_trainer"])
        # The config's learning rate holds, so that a run that diverged can resume with a lower one.
        self.scheduler.base_lrs = rates
        self.set_learning_rates(min(self.iter + 1, self.cfg.SOLVER.MAX_ITER))

    def set_learning_rates(self, step: int) -> None:
        """Those that the schedule has at `step`."""
        self.scheduler.last_epoch = step
        for group, rate in zip(self.optimizer.param_groups, self.scheduler.get_lr(), strict=True):
            group["lr"] = rate

    @classmethod
    def test(cls, cfg: CfgNode, model: nn.Module, evaluators: Any = None) -> dict[str, Any]:
        """Score the model as `detect` would run it: tuned, and linked."""
        with failing_together():
            raise_if_stopped()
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
                loader = cls.build_test_loader(cfg, name)
                if isinstance(loader, VideoTestLoader):
                    loader.model = model
                frames = WatchedFrames(loader, name)
            with failing_together():
                results[name] = inference_on_dataset(model, frames, evaluator)
        return results.popitem()[1] if len(results) == 1 else results


class _Saving(hooks.PeriodicCheckpointer):
    def after_step(self) -> None:
        self.max_iter = self.trainer.max_iter
        super().after_step()


class _Evaluation(hooks.EvalHook):
    def after_train(self) -> None:
        if self.trainer.iter >= self.trainer.max_iter:  # Detectron2's runs after a failed last step
            super().after_train()
