"""Detectron2's SGD, or AdamW with a learning rate for each part of the model."""

from collections import defaultdict
from typing import Any

import detectron2.solver
import torch
from detectron2.config import CfgNode
from torch import nn

from ..errors import InputError


def build_optimizer(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    solver, factors = cfg.SOLVER, dict(cfg.SOLVER.LR_FACTORS)
    parts = [name for name, _ in model.named_children()]
    if unknown := factors.keys() - parts:
        raise InputError(
            f"SOLVER.LR_FACTORS: no part {min(unknown)!r}; there are {', '.join(parts)}"
        )
    if solver.OPTIMIZER == "SGD":
        if factors:
            raise InputError("SOLVER.LR_FACTORS need SOLVER.OPTIMIZER AdamW: set them to []")
        return detectron2.solver.build_optimizer(cfg, model)
    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    grouped = defaultdict(list)
    for name, parameter in trained.items():
        factor = factors.get(name.partition(".")[0], 1)
        decay = solver.WEIGHT_DECAY if parameter.ndim > 1 else 0.0
        grouped[solver.BASE_LR * factor, decay].append(parameter)
    groups = [{"params": p, "lr": lr, "weight_decay": decay} for (lr, decay), p in grouped.items()]
    # Under AMP the fused step unscales gradients itself, which would be after clipping.
    optimizer = torch.optim.AdamW(groups, solver.BASE_LR, fused=not solver.AMP.ENABLED)

    def clip(*_: Any) -> None:
        nn.utils.clip_grad_norm_(trained.values(), solver.CLIP_GRADIENTS.CLIP_VALUE, foreach=True)

    if solver.CLIP_GRADIENTS.ENABLED:
        optimizer.register_step_pre_hook(clip)
    return optimizer
