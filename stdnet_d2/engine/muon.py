"""Muon (Jordan et al., 2024): momentum, with a step of the same length in each of its directions.

PyTorch's own takes no convolutions, and would need a second optimizer for the other weights.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

# With this epsilon AdamW only decays a group's weights, and keeps their momentum.
MUON_GROUP = {"eps": 1e30, "muon": True}
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5  # they push singular values to about 1
_ADAM_RMS = 0.2  # of an AdamW update, so that one learning rate suits both
_SIDES = range(16, 257)  # narrower layers are heads, and wider ones would take long


def suits_muon(weight: Tensor) -> bool:
    return weight.ndim > 1 and len(weight) in _SIDES and weight[0].numel() >= _SIDES.start


@torch.no_grad()
def take_muon_step(optimizer: torch.optim.Optimizer, *_: object) -> None:
    """A hook for after AdamW's step."""
    for group in optimizer.param_groups:
        weights = [weight for weight in group["params"] if weight.grad is not None]
        if group.get("muon") and weights:
            momenta = [optimizer.state[weight]["exp_avg"].flatten(1) for weight in weights]
            for weight, update in zip(weights, orthogonalised(momenta), strict=True):
                rate = group["lr"] * _ADAM_RMS * math.sqrt(max(update.shape))
                weight.sub_(update.reshape(weight.shape), alpha=rate)


def orthogonalised(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Newton-Schulz, run on all their Gram matrices at once, which are small."""
    tall = [len(m) > m.shape[1] for m in matrices]
    if any(tall):  # on their side, they have smaller ones
        wide = orthogonalised([m.T if turn else m for m, turn in zip(matrices, tall, strict=True)])
        return [m.T if turn else m for m, turn in zip(wide, tall, strict=True)]
    side = max(map(len, matrices))
    gram = matrices[0].new_zeros(len(matrices), side, side)
    for own, matrix in zip(gram, matrices, strict=True):
        own[: len(matrix), : len(matrix)] = matrix @ matrix.T
    squares = gram.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-30
    identity, (a, b, c) = torch.eye(side, device=gram.device), _QUINTIC
    gram, whitening = gram / squares, identity * squares.rsqrt()
    for _ in range(_ROUNDS):
        factor = torch.baddbmm(a * identity + b * gram, gram, gram, alpha=c)
        gram, whitening = factor @ gram @ factor, factor @ whitening
    return [own[: len(m), : len(m)] @ m for own, m in zip(whitening, matrices, strict=True)]
