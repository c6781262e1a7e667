"""STDnetDense as a detector, whichever runtime has its network."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, groupby, islice

import numpy as np

from ..data.planes import LARGE_FRAME
from ..linking import FrameDetections
from ..threads import ordered_map, usable_cores
from .cell_maps import STRIDE, detections_in
from .records import Found, Prepared
from .settings import Settings
from .shared_batches import SharedBatches, stacked

# From (N, H, W, C) planes, and the threads that it may use, to (N, H / 4, W / 4, C') maps.
Network = Callable[[np.ndarray, int], np.ndarray]

_PIXELS_AT_ONCE = LARGE_FRAME  # on a processor, over all threads. Larger frames go in strips.
_OVERLAP = 192  # rows of a strip that only serve as context; more than the network sees
_GPU_BATCH, _GPU_THREADS = 8, 8


class DenseDetector:
    """Threads work on frames side by side: that keeps cores busier than sharing each frame.

    On a GPU each takes a batch, and makes its planes while another's runs. Cameras, which
    have one frame each, share their batches.
    """

    def __init__(
        self,
        settings: Settings,
        network: Network,
        on_gpu: bool,
        max_at_once: int | None = None,
        side: int = 1,
    ) -> None:
        """`network` takes squares of `side` pixels as its cells."""
        self.side = side
        self.settings, self.network, self.on_gpu = settings, network, on_gpu
        self.cores = usable_cores()
        self.max_at_once = min(self.cores, _GPU_THREADS if on_gpu else max_at_once or self.cores)
        self._shared = SharedBatches(partial(self._maps, threads=self.cores))

    def __call__(self, inputs: Iterator[Prepared], live: bool) -> Iterator[Found]:
        for (width, height), run in groupby(inputs, lambda prepared: prepared.size):
            fitting = _PIXELS_AT_ONCE // (width * height)
            size = min(fitting, _GPU_BATCH) if self.on_gpu else 1
            found: Iterator[list[Found]]
            if live and size > 1:
                found = ([self._detect_with_others(prepared, size)] for prepared in run)
            elif live or not fitting:
                found = (self._detect([prepared], self.cores) for prepared in run)
            else:
                at_once = self.max_at_once if self.on_gpu else min(self.max_at_once, fitting)
                detect = partial(self._detect, threads=self.cores // at_once)
                found = ordered_map(detect, _batches(run, size), at_once, depth=at_once + 2)
            yield from chain.from_iterable(found)

    def _detect(self, batch: list[Prepared], threads: int) -> list[Found]:
        planes = [prepared.make_pixels(self.side) for prepared in batch]
        maps = self._maps(stacked(planes), threads)
        return [self._found(*pair) for pair in zip(batch, maps, strict=True)]

    def _detect_with_others(self, prepared: Prepared, most: int) -> Found:
        return self._found(prepared, self._shared(prepared.make_pixels(self.side), most))

    def _maps(self, planes: np.ndarray, threads: int) -> np.ndarray:
        height, width = (cells * self.side for cells in planes.shape[1:3])
        rows = max(_PIXELS_AT_ONCE // width // _OVERLAP, 1) * _OVERLAP
        if height <= rows + _OVERLAP:
            return self.network(planes, threads)
        strips = []
        for top in range(0, height, rows):
            above = min(top, _OVERLAP)
            strip = slice((top - above) // self.side, (top + rows + _OVERLAP) // self.side)
            maps = self.network(planes[:, strip], threads)
            strips.append(maps[:, above // STRIDE : (above + rows) // STRIDE])
        return np.concatenate(strips, axis=1)

    def _found(self, prepared: Prepared, maps: np.ndarray) -> Found:
        found = detections_in(maps.transpose(2, 0, 1), prepared.size, self.settings.lowest_score)
        best = FrameDetections(*(column[: self.settings.max_detections] for column in found[:3]))
        return prepared.found(best)


def _batches(inputs: Iterator[Prepared], size: int) -> Iterator[list[Prepared]]:
    return iter(lambda: list(islice(inputs, size)), [])
