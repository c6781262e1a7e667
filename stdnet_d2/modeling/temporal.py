"""The one streaming path: from a detector's output for each frame to that video's detections.

Detectors hold no state. What spans frames happens here: LSTT's reference window, and STDnet-ST's
tubelet linking, which serves any Detectron2 detector.
"""

from collections import deque
from typing import Any, NamedTuple

import torch
from detectron2.config import CfgNode, configurable
from detectron2.structures import Instances
from torch import Tensor

from ..data.records import BoxTable
from ..data.references import ReferenceSampler
from ..errors import InputError
from ..linking import FrameDetections, History, TubeletLinker
from ..ops import correlate_regions
from .lstt.window import ReferenceWindow


class FrameResult(NamedTuple):
    frame: int
    instances: Instances  # on the CPU, best first
    unlinked: Instances  # the same, before the linker


class VideoStream:
    """The state of one video. Evaluation and prediction both use it, so they cannot disagree."""

    @configurable
    def __init__(
        self, *, linker: TubeletLinker | None, correlate: bool, window: ReferenceWindow | None
    ) -> None:
        self.linker = linker
        self.correlate = correlate
        self.window = window
        self._history = History()
        self._regions: Tensor | None = None  # kept, so that a frame passes the network only once
        self._waiting: deque[int] = deque()

    @classmethod
    def from_config(cls, cfg: CfgNode, live: bool) -> dict[str, Any]:
        """With `live`, each frame's result comes at once, from the past alone."""
        linking, architecture = cfg.MODEL.LINKING, cfg.MODEL.META_ARCHITECTURE
        correlate = linking.AFFINITY == "correlation"
        if linking.ENABLED and correlate and architecture != "STDnet":
            raise InputError("MODEL.LINKING.AFFINITY: only STDnet has regions to correlate")
        if linking.ENABLED and linking.SUPPRESSION and not correlate:
            raise InputError("MODEL.LINKING.SUPPRESSION needs MODEL.LINKING.AFFINITY correlation")
        linker = TubeletLinker(
            length=linking.LENGTH,
            affinity_weight=linking.AFFINITY_WEIGHT,
            steady_deviation=linking.STEADY_DEVIATION if linking.CONFIDENCE_VARIABILITY else None,
            suppress=linking.SUPPRESSION,
            # Where classes compete, an object's label may flicker, and its tubelet should not end.
            per_class=not (architecture in ("STDnet", "LSTT") and cfg.MODEL.CLASSES_COMPETE),
        )
        sampler = ReferenceSampler.for_config(cfg)
        return {
            "linker": linker if linking.ENABLED else None,
            "correlate": correlate,
            "window": ReferenceWindow(sampler, live) if sampler else None,
        }

    def push(self, index: int, output: dict[str, Any]) -> list[FrameResult]:
        """Take the detector's output for the next frame; return the frames now complete."""
        self._waiting.append(index)
        if self.window is None:
            return [self._link(output["instances"], output.get("regions"))]
        return [self._link(instances) for instances in self.window.push(output)]

    def finish(self) -> list[FrameResult]:
        """The frames that were waiting for a future which the video does not have."""
        return [
            self._link(instances) for instances in (self.window.finish() if self.window else [])
        ]

    def _link(self, instances: Instances, regions: Tensor | None = None) -> FrameResult:
        index, unlinked = self._waiting.popleft(), instances.to("cpu")
        if self.linker is None:
            return FrameResult(index, unlinked, unlinked)
        correlation = None
        if self.correlate and regions is not None and self._regions is not None:
            correlation = correlate_regions(self._regions, regions).cpu().numpy()
        self._regions = regions
        frame = FrameDetections(
            unlinked.pred_boxes.tensor.numpy(),
            unlinked.scores.numpy(),
            unlinked.pred_classes.numpy(),
            unlinked.pred_regions.numpy() if self.correlate else None,
        )
        scores, self._history = self.linker.step(frame, self._history, correlation)
        ranked, order = torch.from_numpy(scores).sort(descending=True, stable=True)
        linked = unlinked[order]  # a copy, so the caller may edit it without touching the history
        linked.scores = ranked
        return FrameResult(index, linked, unlinked)


def as_table(instances: Instances, frame: int) -> BoxTable:
    """One frame's detections as rows of its video's results."""
    xywh = instances.pred_boxes.tensor.numpy().astype(float)
    xywh[:, 2:] -= xywh[:, :2]
    return BoxTable.of(frame, xywh, instances.pred_classes.numpy(), instances.scores.numpy())
