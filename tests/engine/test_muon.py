import pytest
import torch
from torch import nn

from stdnet_d2 import load_config
from stdnet_d2.engine.muon import orthogonalised
from stdnet_d2.engine.optimizer import build_optimizer


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e3])
def test_an_update_keeps_its_directions_and_evens_out_their_lengths(scale):
    torch.manual_seed(0)
    matrices = [scale * torch.randn(shape) for shape in [(16, 144), (48, 32), (24, 300)]]
    for matrix, update in zip(matrices, orthogonalised(matrices), strict=True):
        left, _, right = torch.linalg.svd(matrix, full_matrices=False)
        lengths = left.T @ update @ right.T
        assert lengths.diagonal().min() > 0.6 and lengths.diagonal().max() < 1.25
        assert (lengths - lengths.diagonal().diag()).abs().max() < 0.02


def test_inner_layers_take_muons_step_and_the_rest_adamws():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.Conv2d(16, 5, 1))
    settings = ["SOLVER.OPTIMIZER", "Muon", "SOLVER.BASE_LR", "0.1", "SOLVER.WEIGHT_DECAY", "0.0"]
    optimizer = build_optimizer(load_config("stdnet_st_dense.yaml", settings), model)
    before = [layer.weight.detach().clone() for layer in model]
    for weight in model.parameters():
        weight.grad = torch.randn_like(weight)
    optimizer.step()
    inner, head = (old - layer.weight for old, layer in zip(before, model, strict=True))
    (direction,) = orthogonalised([model[0].weight.grad.flatten(1)])
    torch.testing.assert_close(inner.flatten(1), 0.1 * 0.2 * 72**0.5 * direction, atol=1e-4, rtol=0)
    torch.testing.assert_close(head, 0.1 * model[1].weight.grad.sign(), atol=1e-3, rtol=0)
