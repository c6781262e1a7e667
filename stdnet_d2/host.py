"""Settings for a whole process. The commands apply them; the library never does."""

import ctypes
import logging
import platform
import warnings

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8  # M_* of malloc.h


def prepare_process() -> None:
    """Call it first in a program of your own, for the commands' speed and quiet."""
    _reuse_large_buffers()
    # PyTorch's notes on calls that Detectron2 or older releases need. No user can act on them.
    warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release", UserWarning)
    warnings.filterwarnings("ignore", "TypedStorage is deprecated", UserWarning, "detectron2")
    warnings.filterwarnings("ignore", "`torch.jit.script` is", FutureWarning)
    warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated", FutureWarning)
    logging.getLogger("torch.fx._symbolic_trace").addFilter(_is_not_about_tracing)


def return_huge_buffers() -> None:
    """After `prepare_process`, where no PyTorch model runs: kept 8K frames would pile up.

    All threads then use one heap, so that a frame which one has freed serves any other.
    """
    _tune_malloc({_ARENA_MAX: 1})
    _tune_malloc({_MMAP_MAX: 2**16, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 128 << 20})


def _reuse_large_buffers() -> None:
    """Have glibc keep freed memory. By default it faults in every feature map page by page."""
    _tune_malloc({_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1})


def _tune_malloc(settings: dict[int, int]) -> None:
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        for setting in settings.items():
            ctypes.CDLL(None).mallopt(*setting)


def _is_not_about_tracing(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("is_fx_tracing will")
