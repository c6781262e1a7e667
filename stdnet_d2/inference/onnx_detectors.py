"""The detector that an ONNX file holds."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from ..errors import InputError
from ..linking import FrameDetections
from ..threads import ordered_map, usable_cores
from .dense_detector import DenseDetector
from .onnx_file import OnnxFile
from .records import Detector, Found, Prepared
from .runtimes import Run, choose_gpu, load_graph
from .settings import Settings

_FRAMES_AT_ONCE = 2  # the serial parts of one frame leave cores idle


def onnx_detector(file: OnnxFile, runtime: str | None, device: str | None) -> Detector:
    settings, gpu = file.settings, choose_gpu(file.graph, runtime, device)
    if settings.correlate:
        raise InputError("ONNX gives no regions to correlate: set MODEL.LINKING.AFFINITY iou")
    if not settings.dense:
        return _LiteDetector(settings, load_graph(file.graph, runtime, gpu, usable_cores()))
    if gpu is not None or runtime == "openvino":  # these share out their own threads
        run = load_graph(file.graph, runtime, gpu, usable_cores())
        return DenseDetector(
            settings, lambda planes, _: run(planes)[0], gpu is not None, _FRAMES_AT_ONCE
        )
    int8 = file.int8 if settings.precision == "auto" else None
    loaded = cache(partial(load_graph, int8.graph if int8 else file.graph, runtime, None))

    def network(planes: np.ndarray, threads: int) -> np.ndarray:
        return loaded(threads)(planes)[0]

    return DenseDetector(settings, network, on_gpu=False, side=int8.block if int8 else 1)


class _LiteDetector:
    """STDnetLite's graph gives boxes itself."""

    def __init__(self, settings: Settings, run: Run) -> None:
        self.settings, self.run = settings, run

    def __call__(self, inputs: Iterator[Prepared], live: bool) -> Iterator[Found]:
        if live:
            return map(self._detect, inputs)
        return ordered_map(self._detect, inputs, _FRAMES_AT_ONCE)

    def _detect(self, prepared: Prepared) -> Found:
        planes = prepared.make_pixels().transpose(2, 0, 1)
        if self.settings.color_format == "RGB":
            planes = planes[[2, 1, 0, *range(3, len(planes))]]
        boxes, scores, classes, _ = self.run(np.ascontiguousarray(planes))
        best = np.flatnonzero(scores > self.settings.lowest_score)[: self.settings.max_detections]
        return prepared.found(FrameDetections(boxes[best], scores[best], classes[best]))
