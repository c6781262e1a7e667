"""A detector from an ONNX file."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from ..linking import FrameDetections
from ..threads import ordered_map, usable_cores
from .onnx_file import OnnxFile
from .records import Found, Prepared
from .runtimes import choose_gpu, load_graph

_FRAMES_AT_ONCE = 2  # the serial parts of one frame leave cores idle


class OnnxDetector:
    def __init__(self, file: OnnxFile, runtime: str | None, device: str | None) -> None:
        if file.settings.correlate:
            raise InputError("ONNX gives no regions to correlate: set MODEL.LINKING.AFFINITY iou")
        self.settings = file.settings
        self.run = load_graph(file.graph, runtime, choose_gpu(runtime, device), usable_cores())

    def __call__(self, inputs: Iterator[Prepared], live: bool) -> Iterator[Found]:
        if live:
            return map(self.detect, inputs)
        return ordered_map(self.detect, inputs, _FRAMES_AT_ONCE)

    def detect(self, prepared: Prepared) -> Found:
        frame, pixels, size = prepared
        planes = pixels.transpose(2, 0, 1)
        if self.settings.color_format == "RGB":
            planes = planes[[2, 1, 0, *range(3, len(planes))]]
        boxes, scores, classes, _ = self.run(np.ascontiguousarray(planes))
        kept = scores > self.settings.lowest_score
        to_source = np.tile(np.divide(frame.size, size, dtype=np.float32), 2)
        return Found(frame, FrameDetections(boxes[kept] * to_source, scores[kept], classes[kept]))
