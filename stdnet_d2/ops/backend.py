"""Which form of an op runs: a Triton kernel, a Numba loop, a oneDNN call or plain PyTorch."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor


def _can_build_launchers() -> bool:
    """Triton compiles a small C extension for Python before it launches anything."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return any(map(shutil.which, compilers)) and headers.is_file()


_TRITON = (
    torch.__version__ >= "2.10"  # the first to come with Triton 3.6, which the kernels are for
    and find_spec("triton") is not None
    and os.environ.get("STDNET_D2_TRITON") != "0"
    and _can_build_launchers()
)
# The oneDNN calls are private to PyTorch, so they serve only the versions that they were tested on.
_ONEDNN = "2.10" <= torch.__version__ < "2.12" and torch.backends.mkldnn.is_available()
_TRITON_DTYPES = torch.float32, torch.float16, torch.bfloat16
_plain = False


def uses_triton(tensor: Tensor) -> bool:
    return not _plain and tensor.dtype in _TRITON_DTYPES and triton_runs_on(tensor.device)


def uses_numba(tensor: Tensor) -> bool:
    return not _plain and tensor.is_cpu


def uses_onednn(tensor: Tensor) -> bool:
    return _ONEDNN and tensor.is_cpu


def triton_runs_on(device: torch.device) -> bool:
    return _TRITON and device.type == "cuda" and torch.cuda.get_device_properties(device).major >= 8


@contextmanager
def plain_forms() -> Iterator[None]:
    """Run every op as plain PyTorch, in all threads."""
    global _plain
    before, _plain = _plain, True
    try:
        yield
    finally:
        _plain = before


def upload(values: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """`torch.tensor(values, device=device)`, without its wait for all queued work on a GPU."""
    pin = device.type == "cuda" and not torch.compiler.is_compiling()
    on_host = torch.tensor(values, dtype=dtype, device="cpu")
    return (on_host.pin_memory() if pin else on_host).to(device, non_blocking=True)
