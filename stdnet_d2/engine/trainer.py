"""Detectron2's trainer, on videos."""

import logging
import re
import weakref
from collections import OrderedDict, defaultdict
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import DefaultTrainer, HookBase, SimpleTrainer, TrainerBase, hooks
from detectron2.evaluation import DatasetEvaluator, inference_on_dataset
from detectron2.modeling import build_model
from detectron2.solver import build_optimizer
from detectron2.utils import comm
from detectron2.utils.events import EventWriter, JSONWriter, TensorboardXWriter
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from ..checkpoint import Checkpointer
from ..data.loaders import build_video_test_loader, build_video_train_loader
from ..data.selection import load_training_set
from ..evaluation.evaluator import VideoEvaluator
from ..modeling.tuning import reuse_large_buffers, tune_for_inference
from .fitting import fit_config
from .progress import Progress

logger = logging.getLogger(__name__)


class _Bf16Trainer(SimpleTrainer):
    """Mixed precision on a CPU, which Detectron2's AMPTrainer refuses."""

    def run_step(self) -> None:
        with torch.autocast("cpu", torch.bfloat16):
            super().run_step()


class Trainer(DefaultTrainer):
    """Takes the classes and the anchors from the training data; `self.cfg` holds the result."""

    def __init__(self, cfg: CfgNode) -> None:
        reuse_large_buffers()
        self.dataset = load_training_set(cfg.DATASETS.TRAIN, cfg.DATASETS.MERGE_CLASSES)
        cfg = fit_config(cfg, self.dataset)
        for name in cfg.DATASETS.TEST:
            self.build_evaluator(cfg, name)  # a fault here should not wait for the end of training
        super().__init__(cfg)
        if cfg.SOLVER.AMP.ENABLED and cfg.MODEL.DEVICE == "cpu":
            self._trainer = _Bf16Trainer(self.model, self.data_loader, self.optimizer)

    @classmethod
    def build_model(cls, cfg: CfgNode) -> nn.Module:
        return build_model(cfg)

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
        solver = cfg.SOLVER
        if solver.OPTIMIZER == "SGD":
            return build_optimizer(cfg, model)
        trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
        grouped = defaultdict(list)
        for name, parameter in trained.items():
            factor = dict(solver.LR_FACTORS).get(name.partition(".")[0], 1)
            decay = solver.WEIGHT_DECAY if parameter.ndim > 1 else 0.0
            grouped[solver.BASE_LR * factor, decay].append(parameter)
        groups = [
            {"params": p, "lr": lr, "weight_decay": decay} for (lr, decay), p in grouped.items()
        ]
        # Under AMP the fused step unscales gradients itself, which would be after clipping.
        optimizer = torch.optim.AdamW(groups, solver.BASE_LR, fused=not solver.AMP.ENABLED)

        def clip(*_: Any) -> None:
            nn.utils.clip_grad_norm_(
                trained.values(), solver.CLIP_GRADIENTS.CLIP_VALUE, foreach=True
            )

        if solver.CLIP_GRADIENTS.ENABLED:
            optimizer.register_step_pre_hook(clip)
        return optimizer

    def build_hooks(self) -> list[HookBase]:
        self.checkpointer = Checkpointer(self.model, self.cfg, trainer=weakref.proxy(self))

        def evaluate() -> dict[str, Any]:
            self._last_eval_results = self.test(self.cfg, self.model)
            return self._last_eval_results

        evaluation = hooks.EvalHook(self.cfg.TEST.EVAL_PERIOD, evaluate)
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

    def resume_or_load(self, resume: bool = True) -> None:
        if resume and self.checkpointer.has_checkpoint():
            super().resume_or_load(resume=True)
        else:
            self.checkpointer.start_from(self.cfg.MODEL.WEIGHTS)

    def state_dict(self) -> dict[str, Any]:
        # Detectron2 0.6 leaves out the inner trainer, and with it the optimizer.
        return {**TrainerBase.state_dict(self), "_trainer": self._trainer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        TrainerBase.load_state_dict(self, state)
        self._trainer.load_state_dict(state["_trainer"])

    @classmethod
    def test(cls, cfg: CfgNode, model: nn.Module, evaluators: Any = None) -> dict[str, Any]:
        """Score the model as the predictor would run it: tuned, and linked."""
        if isinstance(evaluators, DatasetEvaluator):
            evaluators = [evaluators]
        if isinstance(model, DistributedDataParallel):
            model = model.module
        model = tune_for_inference(model, cfg.TEST.PRECISION)
        results = OrderedDict()
        for i, name in enumerate(cfg.DATASETS.TEST):
            evaluator = evaluators[i] if evaluators else cls.build_evaluator(cfg, name)
            frames = cls.build_test_loader(cfg, name)
            logger.info("Scoring %d frames of %s", len(frames), name)
            progress = tqdm(frames, unit="frame", leave=False, disable=None)
            results[name] = inference_on_dataset(model, progress, evaluator)
        return results.popitem()[1] if len(results) == 1 else results
