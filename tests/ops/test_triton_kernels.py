"""The Triton kernels against plain PyTorch: in the interpreter, and on a GPU if there is one."""

import runpy
import sys

import pytest
import torch

from stdnet_d2.ops import (
    backend,
    correlate_regions,
    deformable_attention,
    describe_regions_at,
    plain_forms,
)

DTYPES = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)


def attention(device, dtype, shapes=((3, 2),), queries=3, depth=5, origins=True, points=1):
    layout = 2, queries, 3, len(shapes), points
    value = torch.randn(2, depth, 3, sum(h * w for h, w in shapes)).transpose(1, 3)
    inputs = [value, torch.rand(*layout, 2) * 1.6 - 0.3, torch.rand(*layout, 2)[..., 0]]
    inputs = [x.to(device, dtype) for x in inputs]
    if origins:
        inputs[1] = inputs[1] * 3 - 1.5
        inputs.append(torch.rand(2, queries, len(shapes), 2).to(device))
    else:  # half precision would land on cell centres, where the slope has two values
        inputs[1] = inputs[1].float() + 1e-4
    return lambda value, *rest: deformable_attention(value, shapes, *rest), inputs


def description(device, dtype, channels=5, size=3, regions=3, layout=torch.channels_last):
    features = torch.randn(2, channels, 7, 22).to(device, dtype, memory_format=layout)[..., ::2]
    image = torch.randint(2, (regions,)).to(device)
    corner = torch.randint(1 - size, 7, (2, regions)).to(device).T
    return lambda features: describe_regions_at(features, image, corner, size), [features]


def correlation(device, dtype, previous=3, current=2, length=7):
    inputs = torch.randn(previous, length), torch.randn(length, current).T
    return correlate_regions, [(x / max(length, 1) ** 0.5).to(device, dtype) for x in inputs]


OPS = pytest.mark.parametrize("case", [attention, description, correlation])


def with_gradients(op, inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    output = op(*inputs)
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return output, *torch.autograd.grad(output, inputs, upstream.to(output.device))


def assert_equals_plain_form(op, inputs):
    output, *gradients = with_gradients(op, inputs)
    with plain_forms():
        expected, *expected_gradients = with_gradients(op, [x.float() for x in inputs])
    torch.testing.assert_close(output, expected)
    for x, found, wanted in zip(inputs, gradients, expected_gradients, strict=True):
        tolerance = {"atol": 1e-4, "rtol": 1e-4} if x.dtype == torch.float32 else {}
        torch.testing.assert_close(found, wanted.to(x.dtype), **tolerance)


@DTYPES
@pytest.mark.parametrize("origins", [False, True])
@pytest.mark.parametrize(
    ("shapes", "queries", "depth", "points"), [([(1, 1)], 7, 32, 1), ([(7, 3), (2, 5)], 9, 13, 3)]
)
def test_attention(device, dtype, origins, shapes, queries, depth, points):
    assert_equals_plain_form(*attention(device, dtype, shapes, queries, depth, origins, points))


@DTYPES
@pytest.mark.parametrize(
    ("channels", "size", "layout"), [(1, 3, torch.contiguous_format), (37, 8, torch.channels_last)]
)
def test_description(device, dtype, channels, size, layout):
    assert_equals_plain_form(*description(device, dtype, channels, size, 4, layout))


@DTYPES
@pytest.mark.parametrize("sizes", [(1, 1, 1), (35, 33, 41), (2, 3, 530)])
def test_correlation(device, dtype, sizes):
    assert_equals_plain_form(*correlation(device, dtype, *sizes))


@pytest.mark.parametrize("far", [float("nan"), float("inf"), -1e30, 3e9])
@pytest.mark.parametrize("wild", [1, 3], ids=["offsets", "origins"])
def test_wild_points_sample_nothing_and_teach_nothing(device, far, wild):
    op, inputs = attention(device, torch.float32)
    inputs[wild][..., 0] = far
    assert not any(x.any() for x in with_gradients(op, inputs))


def test_a_blank_region_and_one_off_the_maps_are_zero(device):
    features = torch.stack([torch.zeros(3, 4, 4), torch.ones(3, 4, 4)]).to(device)
    image = torch.tensor([0, 1, 2, -1], device=device)
    corner = torch.tensor([[0, 0], [2**32, 0], [0, 0], [0, 0]], device=device)
    assert not describe_regions_at(features, image, corner, 2).any()
    assert_equals_plain_form(lambda x: describe_regions_at(x, image[:2], corner[:2], 2), [features])


def test_empty_inputs(device):
    assert_equals_plain_form(*description(device, torch.float32, regions=0))
    for sizes in (0, 2, 7), (3, 0, 7), (3, 2, 0):
        assert_equals_plain_form(*correlation(device, torch.float32, *sizes))
    output, d_value, *_ = with_gradients(*attention(device, torch.float32, queries=0))
    assert output.shape == (2, 0, 15) and not d_value.any()


def test_offsets_pass_two_to_the_31(device, tmp_path):
    step = 2**30 + 8
    if device == "cpu":  # a sparse file, of which three pages are touched
        memory = torch.from_file(str(tmp_path / "map"), True, 2 * step + 8, dtype=torch.float16)
    else:
        memory = torch.empty(2 * step + 8, dtype=torch.float16, device=device)
    rows = memory.as_strided((3, 4), (step, 1)).copy_(torch.randn(3, 4))
    small, zeros = rows.float(), torch.zeros(1, 2, dtype=torch.int32, device=device)
    torch.testing.assert_close(correlate_regions(rows, rows), small @ small.T)
    torch.testing.assert_close(correlate_regions(rows.T, rows.T), small.T @ small)
    found = describe_regions_at(rows.view(1, 3, 2, 2), zeros[:, 0], zeros, 2)
    torch.testing.assert_close(found[0], small.T.flatten() / small.norm())


def test_inputs_that_do_not_fit_are_refused(device):
    features, index = torch.ones(1, 2, 4, 4, device=device), torch.zeros(3, 2, device=device).long()
    with pytest.raises(ValueError, match="do not fit"):
        describe_regions_at(features, index[:, 0], index[:2], 2)
    with pytest.raises(ValueError, match="do not fit"):
        correlate_regions(features[0, 0], features[0, 0, :, :3])


@OPS
def test_autocast_and_a_whole_graph_compile_change_nothing(device, case):
    op, inputs = case(device, torch.bfloat16)
    expected = with_gradients(op, inputs)
    with torch.autocast(device, torch.bfloat16):
        torch.testing.assert_close(with_gradients(op, inputs), expected)
        torch.compiler.reset()
        compiled = torch.compile(op, backend="aot_eager", fullgraph=True)
        torch.testing.assert_close(with_gradients(compiled, inputs), expected)


def test_the_ops_pass_opcheck(device):
    def check(name, *args):
        torch.library.opcheck(getattr(torch.ops.stdnet_d2, name), args)

    def learnt(case):
        return [x.requires_grad_() for x in case(device, torch.float16)[1]]

    value, offsets, weights, origins = learnt(attention)
    check("deformable_attention", [3, 2], value, origins, offsets, weights)
    index = torch.ones(1, 2, dtype=torch.long, device=device)
    check("describe_regions", *learnt(description), index[:, 0], index, 3)
    check("correlate_regions", *learnt(correlation))


@pytest.mark.parametrize("capability", [80, 90])
@DTYPES
def test_the_kernels_compile(triton_on_cpu, monkeypatch, capability, dtype):
    """Each launch of a forward and a backward pass, specialised as Triton's launcher would."""
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, make_backend
    from triton.runtime.jit import create_function_from_signature

    target, binaries = GPUTarget("cuda", capability, 32), []

    def compile_only(kernel, *args, grid, warmup):
        compiler = make_backend(target)
        bind = create_function_from_signature(kernel.signature, kernel.params, compiler)
        _, *source = kernel._pack_args(compiler, {}, *bind(*args))
        binaries.append(triton_on_cpu.compile(ASTSource(kernel, *source), target).asm["cubin"])

    monkeypatch.setattr(triton_on_cpu.JITFunction, "run", compile_only)
    with_gradients(*attention("cpu", dtype, [(4, 4)] * 4, 16, 32, points=4))
    with_gradients(*description("cpu", dtype, 512, 8))
    with_gradients(*correlation("cpu", dtype, 20, 20, 1024))
    assert len(binaries) == 7 and all(binaries)


def test_without_a_c_compiler_triton_is_not_used(monkeypatch, tmp_path):
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    fresh = runpy.run_path(backend.__file__)
    assert not fresh["triton_runs_on"](torch.device("cuda"))


def test_without_triton_the_plain_forms_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    fresh = runpy.run_path(backend.__file__)
    assert not fresh["triton_runs_on"](torch.device("cuda"))
