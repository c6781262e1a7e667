"""Numba's thread pool, kept in step with torch's."""

import os
from functools import cache

import numba
import torch


def usable_threads() -> int:
    """How many threads a parallel loop would get now. At 1, run a serial loop in its place."""
    count = min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    # Numba kills a forked process that enters its parent's pool.
    if count == 1 or _start_pool() != os.getpid():
        return 1
    numba.set_num_threads(count)
    return count


@cache
def _start_pool() -> int:
    """The id of the process that owns the pool."""
    # OpenMP shares torch's pool; a second pool would fight torch's spinning threads for cores.
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]
    torch_threads = torch.get_num_threads()
    numba.get_num_threads()  # starts the pool, which resets OpenMP's thread count
    torch.set_num_threads(torch_threads)
    return os.getpid()
