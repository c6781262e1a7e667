"""One training step. It never applies a gradient that is not finite."""

import time
from typing import Any

import torch
from detectron2.engine import SimpleTrainer
from detectron2.utils import comm
from torch import Tensor, nn
from torch.utils.data import DataLoader

from ..errors import InputError
from .checkpoints.checkpointer import not_finite
from .processes import failing_together

Batch = list[dict[str, Any]]


class TrainingStep(SimpleTrainer):
    """With `mixed_precision`, in fp16 on a GPU and in bf16 on a CPU, which AMPTrainer refuses."""

    def __init__(
        self,
        model: nn.Module,
        data_loader: DataLoader,
        optimizer: torch.optim.Optimizer,
        mixed_precision: bool,
    ) -> None:
        super().__init__(model, data_loader, optimizer)
        self.device = next(model.parameters()).device.type
        self.mixed_precision = mixed_precision
        self.grad_scaler = torch.GradScaler(enabled=mixed_precision and self.device == "cuda")

    def run_step(self) -> None:
        started = time.perf_counter()
        with failing_together():
            batch = next(self._data_loader_iter)
        data_time = time.perf_counter() - started
        with failing_together():
            losses = self._losses(batch)
        self.optimizer.zero_grad()
        self.grad_scaler.scale(_total(losses)).backward()
        if not self.grad_scaler.is_enabled():  # it expects overflows, and skips those steps
            self._check_gradients(batch)
        self._write_metrics(losses, data_time)
        self.grad_scaler.step(self.optimizer)
        self.grad_scaler.update()

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        try:
            with torch.autocast(self.device, enabled=self.mixed_precision):
                losses = self.model(batch)
            if not _total(losses).isfinite():
                named = (f"{name} is {losses[name].item()}" for name in not_finite(losses))
                raise FloatingPointError(", ".join(named) or "the sum of the losses is infinite")
        except FloatingPointError as error:
            raise FloatingPointError(f"{str(error).rstrip('.')}. {_blame(batch)}") from error
        return losses

    def _check_gradients(self, batch: Batch) -> None:
        parameters = self.model.named_parameters()
        gradients = {name: p.grad for name, p in parameters if p.grad is not None}
        if nn.utils.get_total_norm(gradients.values()).isfinite():
            return
        # Gradients are averaged, so every process gets here, and any one's frames may be the cause.
        blame = " ".join(comm.all_gather(_blame(batch)))
        name = next(reversed(not_finite(gradients)), "the model")
        raise FloatingPointError(f"the gradient of {name} is not finite. {blame}")

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "grad_scaler": self.grad_scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The optimizer's memory comes from `state`; its settings stay those of the config."""
        saved, groups = state["optimizer"], self.optimizer.state_dict()["param_groups"]
        if _layout(saved["param_groups"]) != _layout(groups):
            raise InputError("it was saved by another optimizer, or with other SOLVER.LR_FACTORS")
        parameters = [p for group in self.optimizer.param_groups for p in group["params"]]
        # Fused optimizers trust shapes and strides, so they get copies that are like the weights.
        memory: dict[int, dict[str, Any]] = {}
        for index, entries in saved["state"].items():
            like = parameters[index]
            memory[index] = {
                name: value if name == "step" or value is None else _copy_like(like, value)
                for name, value in entries.items()
            }
        self.optimizer.load_state_dict({"state": memory, "param_groups": groups})
        if state.get("grad_scaler"):
            self.grad_scaler.load_state_dict(state["grad_scaler"])


def _total(losses: dict[str, Tensor]) -> Tensor:
    return torch.as_tensor(sum(losses.values()))


def _layout(groups: list[dict[str, Any]]) -> list[tuple[list[int], bool]]:
    return [(group["params"], "momentum" in group) for group in groups]


def _copy_like(parameter: Tensor, value: Tensor) -> Tensor:
    return torch.empty_like(parameter).copy_(value)


def _blame(batch: Batch) -> str:
    """Names the frames whose own numbers are at fault, or else all."""

    def is_sound(sample: dict[str, Any]) -> bool:
        return not not_finite({"image": sample["image"], "": sample["instances"].gt_boxes.tensor})

    faulty = [sample for sample in batch if not is_sound(sample)]
    names = ", ".join(dict.fromkeys(x.get("source") or "an unnamed frame" for x in faulty or batch))
    return f"Pixels or boxes are not finite in {names}." if faulty else f"The batch held {names}."
