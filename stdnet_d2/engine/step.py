"""One training step. It never applies a gradient that is not finite."""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from detectron2.engine import TrainerBase
from detectron2.utils import comm
from detectron2.utils.events import get_event_storage
from torch import Tensor, nn

from ..errors import InputError
from .checkpoints.checkpointer import not_finite
from .cuda_graph import ReplayedPasses
from .processes import failing_together

Batch = list[dict[str, Any]] | dict[str, Tensor]


class _Report(NamedTuple):
    """A step's figures, on their way from the device."""

    names: list[str]
    values: Tensor  # the losses, then the gradient's norm
    arrived: Any  # a CUDA event, or None
    data_time: float
    batch: Batch


class TrainingStep(TrainerBase):
    """Detectron2's SimpleTrainer and AMPTrainer in one, for a CPU too.

    `mixed_precision` is bf16, or fp16 on a GPU that has no bf16.

    On a GPU a step never waits for the device. A fused optimizer skips a bad update by itself,
    so the losses are read a step later, when they have long arrived.
    """

    def __init__(
        self,
        model: nn.Module,
        data_loader: Iterable[Batch],
        optimizer: torch.optim.Optimizer,
        mixed_precision: bool,
    ) -> None:
        super().__init__()
        self.model, self.data_loader, self.optimizer = model.train(), data_loader, optimizer
        self.device = next(model.parameters()).device
        on_gpu = self.device.type == "cuda"
        fp16 = mixed_precision and on_gpu and torch.cuda.get_device_capability(self.device)[0] < 8
        dtype = torch.float16 if fp16 else torch.bfloat16
        self.autocast = torch.autocast(self.device.type, dtype, enabled=mixed_precision)
        self.grad_scaler = torch.GradScaler(enabled=fp16)
        self.reads_late = on_gpu and not fp16 and bool(optimizer.defaults.get("fused"))
        self._parameters = dict(model.named_parameters())
        self._unread: _Report | None = None
        self._replays = on_gpu and not fp16 and getattr(model, "replayable", False)
        self._replayed: ReplayedPasses | None = None

    @cached_property
    def batches(self) -> Iterator[Batch]:
        return iter(self.data_loader)  # not before the first step: resuming changes the seed

    def run_step(self) -> None:
        started = time.perf_counter()
        with failing_together():
            batch = next(self.batches)
        data_time = time.perf_counter() - started
        if self._replays and isinstance(batch, dict):
            self._replayed = self._replayed or ReplayedPasses(self._passes, batch)
            losses = self._replayed(batch)
        else:
            losses = self._passes(batch)
        self.grad_scaler.unscale_(self.optimizer)

        figures = self._figures(losses)
        self.settle()
        values = figures.to("cpu", non_blocking=True)
        arrived = torch.cuda.current_stream(self.device).record_event() if figures.is_cuda else None
        self._unread = _Report(list(losses), values, arrived, data_time, batch)
        if self.reads_late:
            skip = figures.isfinite().all().logical_not().float()
            vars(self.optimizer).update(found_inf=skip, grad_scale=None)  # as GradScaler does
        else:
            self.settle()
        self.grad_scaler.step(self.optimizer)
        self.grad_scaler.update()

    def settle(self) -> None:
        """Log the losses that have not been read yet, or raise if they are not finite."""
        report, self._unread = self._unread, None
        if report is None:
            return
        if report.arrived is not None:
            report.arrived.synchronize()
        *values, _ = report.values.tolist()
        losses = dict(zip(report.names, values, strict=True))
        # The scaler expects the gradient to overflow now and then, and skips those steps.
        checked = report.values[:-1] if self.grad_scaler.is_enabled() else report.values
        if not checked.isfinite().all():
            # The figures are averaged, so every process gets here, and any one may be the cause.
            blame = " ".join(comm.all_gather(_blame(report.batch)))
            raise FloatingPointError(f"{self._fault(report)}. {blame}")
        get_event_storage().put_scalars(
            **{"total_loss": sum(values), "data_time": report.data_time, **losses}
        )

    def _passes(self, batch: Batch) -> dict[str, Tensor]:
        """Forward and backward."""
        with failing_together():
            losses = self._losses(batch)
        self.optimizer.zero_grad()
        self.grad_scaler.scale(torch.as_tensor(sum(losses.values()))).backward()
        return {name: loss.detach() for name, loss in losses.items()}

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        try:
            with self.autocast:
                return self.model(batch)
        except FloatingPointError as error:
            raise FloatingPointError(f"{str(error).rstrip('.')}. {_blame(batch)}") from error

    def _gradients(self) -> dict[str, Tensor]:
        return {name: p.grad for name, p in self._parameters.items() if p.grad is not None}

    def _figures(self, losses: dict[str, Tensor]) -> Tensor:
        norm = nn.utils.get_total_norm(self._gradients().values(), foreach=True)
        parts = (*losses.values(), norm)
        figures = torch.stack([part.detach().to(self.device, torch.float32) for part in parts])
        if comm.get_world_size() > 1:
            dist.all_reduce(figures.div_(comm.get_world_size()))
        return figures

    def _fault(self, report: _Report) -> str:
        losses = dict(zip(report.names, report.values, strict=False))
        if names := not_finite(losses):
            return ", ".join(f"{name} is {losses[name].item()}" for name in names)
        name = next(reversed(not_finite(self._gradients())), "the model")
        return f"the gradient of {name} is not finite"

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {
            "optimizer": self.optimizer.state_dict(),
            "grad_scaler": self.grad_scaler.state_dict(),
        }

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


def _layout(groups: list[dict[str, Any]]) -> list[tuple[list[int], bool]]:
    return [(group["params"], "momentum" in group) for group in groups]


def _copy_like(parameter: Tensor, value: Tensor) -> Tensor:
    return torch.empty_like(parameter).copy_(value)


def _blame(batch: Batch) -> str:
    """Names the frames whose own numbers are at fault, or else all."""
    if isinstance(batch, dict):  # a ready batch does not know its frames
        return f"Not finite in the batch: {', '.join(not_finite(batch)) or 'nothing'}."

    def is_sound(sample: dict[str, Any]) -> bool:
        return not not_finite({"image": sample["image"], "": sample["instances"].gt_boxes.tensor})

    faulty = [sample for sample in batch if not is_sound(sample)]
    names = ", ".join(dict.fromkeys(x.get("source") or "an unnamed frame" for x in faulty or batch))
    return f"Pixels or boxes are not finite in {names}." if faulty else f"The batch held {names}."
