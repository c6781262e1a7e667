"""Numba's thread pool, kept in step with torch's."""

from functools import cache

import numba
import torch


def use_torch_threads() -> None:
    _start_threads()
    count = torch.get_num_threads()
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]


@cache
def _start_threads() -> None:
    # OpenMP shares torch's pool; a second pool would fight torch's spinning threads for cores.
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]  # type: ignore[attr-defined]
    torch_threads = torch.get_num_threads()
    numba.get_num_threads()  # starts the pool, which resets OpenMP's thread count
    torch.set_num_threads(torch_threads)
