"""Detectron2's SGD, or AdamW and Muon with a learning rate for each part of the model."""

from collections import defaultdict
from collections.abc import Callable

import detectron2.solver
import torch
from detectron2.config import CfgNode
from torch import nn

from ..errors import InputError
from .muon import MUON_GROUP, suits_muon, take_muon_step


def build_optimizer(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    optimizer = _sgd(cfg, model) if cfg.SOLVER.OPTIMIZER == "SGD" else _adamw(cfg, model)
    if cfg.SOLVER.CLIP_GRADIENTS.ENABLED:
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        clip = _clipper(cfg.SOLVER.CLIP_GRADIENTS)

        def before_step(*_: object) -> None:
            clip(parameters)

        optimizer.register_step_pre_hook(before_step)
    return optimizer


def _sgd(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    if cfg.SOLVER.LR_FACTORS:
        raise InputError("SOLVER.LR_FACTORS need SOLVER.OPTIMIZER AdamW: set them to []")
    unclipped = cfg.clone()  # Detectron2's clipping has no "full_model"
    unclipped.defrost()
    unclipped.SOLVER.CLIP_GRADIENTS.ENABLED = False
    return detectron2.solver.build_optimizer(unclipped, model)


def _adamw(cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
    solver, factors = cfg.SOLVER, dict(cfg.SOLVER.LR_FACTORS)
    parts = {part for name, _ in model.named_parameters() for part in name.split(".")}
    if unknown := factors.keys() - parts:
        largest = ", ".join(name for name, _ in model.named_children())
        raise InputError(f"SOLVER.LR_FACTORS: no part {min(unknown)!r}; the largest are {largest}")
    grouped = defaultdict(list)
    for name, parameter in model.named_parameters():
        factor = next((factors[part] for part in factors if part in name.split(".")), 1)
        if not factor:  # frozen, which also saves its backward pass
            parameter.requires_grad_(False)
        if parameter.requires_grad:
            decay = solver.WEIGHT_DECAY if parameter.ndim > 1 else 0.0
            muon = solver.OPTIMIZER == "Muon" and suits_muon(parameter)
            grouped[solver.BASE_LR * factor, decay, muon].append(parameter)
    groups = [
        {"params": parameters, "lr": lr, "weight_decay": decay} | (MUON_GROUP if muon else {})
        for (lr, decay, muon), parameters in grouped.items()
    ]
    optimizer = torch.optim.AdamW(groups, solver.BASE_LR, (solver.MOMENTUM, 0.999), fused=True)
    optimizer.register_step_post_hook(take_muon_step)
    return optimizer


def _clipper(clipping: CfgNode) -> Callable[[list[nn.Parameter]], object]:
    limit = clipping.CLIP_VALUE
    if clipping.CLIP_TYPE == "value":
        return lambda parameters: nn.utils.clip_grad_value_(parameters, limit, foreach=True)
    norm = clipping.NORM_TYPE
    if clipping.CLIP_TYPE == "norm":
        return lambda parameters: [nn.utils.clip_grad_norm_(p, limit, norm) for p in parameters]
    return lambda parameters: nn.utils.clip_grad_norm_(parameters, limit, norm, foreach=True)
