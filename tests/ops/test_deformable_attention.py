import multiprocessing

import pytest
import torch

from stdnet_d2.ops import deformable_attention, plain_forms
from stdnet_d2.ops.deformable_attention import sample_by_grid


def case(shapes, batch=2, queries=5, heads=3, depth=5, points=2, dtype=torch.float32):
    torch.manual_seed(len(shapes) + queries)
    value = torch.randn(batch, sum(h * w for h, w in shapes), heads, depth, dtype=dtype)
    layout = batch, queries, heads, len(shapes), points
    where = torch.rand(*layout, 2, dtype=dtype) * 1.6 - 0.3  # some fall off the map
    return [x.requires_grad_() for x in (value, where, torch.rand(*layout, dtype=dtype))]


@pytest.mark.parametrize("shapes", [[(1, 1)], [(7, 3), (2, 5)], [(9, 16), (5, 8), (3, 4), (1, 2)]])
@pytest.mark.parametrize("depth", [1, 13, 32, 75])
def test_equals_grid_sample_forward_and_backward(shapes, depth):
    value, points, weights = inputs = case(shapes, queries=37, depth=depth)
    found, expected = (
        op(value, shapes, points, weights) for op in (deformable_attention, sample_by_grid)
    )
    torch.testing.assert_close(found, expected)
    upstream = torch.randn_like(expected)
    gradients = [torch.autograd.grad(x, inputs, upstream) for x in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_passes_gradcheck():
    shapes = [(3, 4), (2, 2)]
    inputs = case(shapes, queries=3, heads=2, depth=2, dtype=torch.double)
    assert torch.autograd.gradcheck(lambda v, p, w: deformable_attention(v, shapes, p, w), inputs)


def test_origins_make_points_offsets_in_cells():
    shapes = [(7, 3), (2, 5)]
    value, offsets, weights = inputs = case(shapes, dtype=torch.double)
    origins = torch.rand(1, 5, 2, 2, dtype=torch.double, requires_grad=True)
    points = origins[:, :, None, :, None] + offsets / torch.tensor(shapes).flip(1)[:, None]
    found = deformable_attention(value, shapes, offsets, weights, origins)
    expected = sample_by_grid(value, shapes, points, weights)
    torch.testing.assert_close(found, expected)
    upstream = torch.randn_like(expected)
    gradients = [torch.autograd.grad(x, [*inputs, origins], upstream) for x in (found, expected)]
    torch.testing.assert_close(*gradients)


def test_a_cells_centre_gives_that_cell():
    value = torch.arange(6.0).view(1, 6, 1, 1)
    point = torch.tensor([2.5 / 3, 0.5 / 2]).view(1, 1, 1, 1, 1, 2)
    assert deformable_attention(value, [(2, 3)], point, torch.ones(1, 1, 1, 1, 1)) == pytest.approx(
        2
    )


@pytest.mark.parametrize("far", [float("nan"), float("inf"), -1e30])
def test_wild_points_sample_nothing(far):
    value, points, weights = case([(4, 4)])
    assert not deformable_attention(value, [(4, 4)], torch.full_like(points, far), weights).any()
    with plain_forms():
        assert not deformable_attention(value, [(4, 4)], points * 0 + far, weights).any()


def test_no_queries_give_no_rows():
    value, points, weights = case([(4, 4)], queries=0)
    assert deformable_attention(value, [(4, 4)], points, weights).shape == (2, 0, 15)


def test_shapes_that_do_not_fit_are_refused():
    value, points, weights = case([(4, 4)])
    with pytest.raises(ValueError, match="do not fit"):
        deformable_attention(value, [(5, 4)], points, weights)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_threads_and_a_forked_child_give_the_serial_result():
    shapes, threads = [(5, 4)], torch.get_num_threads()
    value, points, weights = inputs = case(shapes, queries=7)

    def run():
        found = deformable_attention(value, shapes, points, weights)
        return [found, *torch.autograd.grad(found.sum(), inputs)]

    try:
        torch.set_num_threads(1)
        expected = run()
        torch.set_num_threads(2)
        torch.testing.assert_close(run(), expected)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: torch.testing.assert_close(
                deformable_attention(value, shapes, points, weights), expected[0]
            )
        )
        child.start()
        child.join()
    finally:
        torch.set_num_threads(threads)
    assert child.exitcode == 0
