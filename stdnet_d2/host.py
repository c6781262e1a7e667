"""Settings for a whole process. The commands apply them; the library never does."""

import ctypes
import logging
import platform
import warnings


def prepare_process() -> None:
    """Call it first in a program of your own, for the commands' speed and quiet."""
    _reuse_large_buffers()
    # PyTorch's notes on calls inside Detectron2. No user can act on them.
    warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release", UserWarning)
    warnings.filterwarnings("ignore", "TypedStorage is deprecated", UserWarning, "detectron2")
    logging.getLogger("torch.fx._symbolic_trace").addFilter(_is_not_about_tracing)


def _reuse_large_buffers() -> None:
    """Have glibc keep freed memory. By default it faults in every feature map page by page."""
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # M_* of malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 2**31 - 1)


def _is_not_about_tracing(record: logging.LogRecord) -> bool:
    return not str(record.msg).startswith("is_fx_tracing will")
