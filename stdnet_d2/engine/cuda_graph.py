"""A small network's step takes longer to launch than to run, unless it is replayed as one graph."""

from collections.abc import Callable

import torch
from torch import Tensor

Tensors = dict[str, Tensor]

_WARM_UP = 3  # passes, in which cuDNN picks its kernels


class ReplayedPasses:
    """Records `passes`, which sets the gradients and gives the losses, for batches like `batch`.

    Each replay overwrites the same gradients and losses.
    """

    def __init__(self, passes: Callable[[Tensors], Tensors], batch: Tensors) -> None:
        self._batch = {name: tensor.clone() for name, tensor in batch.items()}
        aside = torch.cuda.Stream()
        aside.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(aside):
            for _ in range(_WARM_UP):
                passes(self._batch)
        torch.cuda.current_stream().wait_stream(aside)
        self._graph = torch.cuda.CUDAGraph()
        # The loader's thread goes on pinning memory meanwhile.
        with torch.cuda.graph(self._graph, stream=aside, capture_error_mode="thread_local"):
            self._losses = passes(self._batch)

    def __call__(self, batch: Tensors) -> Tensors:
        for name, tensor in batch.items():
            self._batch[name].copy_(tensor)
        self._graph.replay()
        return self._losses
