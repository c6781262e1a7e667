import pytest
import torch

from stdnet_d2.ops import backend


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def triton_on_cpu(monkeypatch):
    """Send CPU tensors to the Triton kernels."""
    triton = pytest.importorskip("triton", reason="Triton is not installed")
    monkeypatch.setattr(backend, "triton_runs_on", lambda device: True)
    return triton


@pytest.fixture(params=["interpreter", "gpu"])
def device(request, monkeypatch):
    """A device whose tensors run the real Triton kernels."""
    if request.param == "gpu":
        if not (torch.cuda.is_available() and backend.triton_runs_on(torch.device("cuda"))):
            pytest.skip("needs Triton and a GPU")
        yield "cuda"
        return
    triton = request.getfixturevalue("triton_on_cpu")
    from triton.runtime.interpreter import InterpretedFunction, _patch_lang

    # TRITON_INTERPRET=1 does the same, but only before torch imports Triton, and for good.
    def run(kernel, *args, **kwargs):
        return InterpretedFunction(kernel.fn).run(*args, **kwargs)

    def call(function, *args, **kwargs):
        return InterpretedFunction(function.fn).rewrite()(*args, **kwargs)

    monkeypatch.setattr(triton.JITFunction, "run", run)
    monkeypatch.setattr(triton.JITFunction, "__call__", call)
    standard_library = _patch_lang(triton.language.sum.fn)
    yield "cpu"
    standard_library.restore()
