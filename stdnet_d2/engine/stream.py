"""The one streaming path: from a detector's output for each frame to that video's detections.

Detectors hold no state. What spans frames happens here: LSTT's reference window, and linking,
which serves any Detectron2 detector.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
import torch
from detectron2.config import CfgNode, configurable
from detectron2.structures import Boxes, Instances
from torch import Tensor

from ..errors import InputError
from ..linking import (
    FrameDetections,
    History,
    TrackedDetections,
    TrackLinker,
    Tracks,
    TubeletLinker,
)
from ..ops import correlate_regions
from ..structures import SAVED_DECIMALS, BoxTable


class FrameResult(NamedTuple):
    frame: int
    instances: Instances  # on the CPU, best first; the track linker adds `track_ids`
    unlinked: Instances  # the same, before the linker


class VideoStream:
    """The state of one video. Evaluation and prediction both use it, so they cannot disagree."""

    @configurable
    def __init__(
        self,
        *,
        linker: TubeletLinker | TrackLinker | None,
        correlate: bool,
    ) -> None:
        self.linker = linker
        self.correlate = correlate
        self._history, self._tracks = History(), Tracks()
        self._regions: Tensor | None = None  # kept, so that a frame passes the network only once
        self._waiting: deque[int] = deque()

    @classmethod
    def from_config(cls, cfg: CfgNode, live: bool) -> dict[str, Any]:
        """With `live`, each frame's result comes at once, from the past alone."""
        linking, architecture = cfg.MODEL.LINKING, cfg.MODEL.META_ARCHITECTURE
        correlate = linking.AFFINITY == "correlation"
        if linking.ENABLED and correlate and architecture != "STDnet":
            raise InputError("MODEL.LINKING.AFFINITY: only STDnet has regions to correlate")
        return {
            "linker": _build_linker(cfg) if linking.ENABLED else None,
            "correlate": correlate,
        }

    def push(self, index: int, output: dict[str, Any]) -> list[FrameResult]:
        """Take the detector's output for the next frame; return the frames now complete."""
        self._waiting.append(index)
        return [self._link(output["instances"], output.get("regions"))]

    def finish(self) -> list[FrameResult]:
        """The frames that were waiting for a future which the video does not have."""
        return []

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
        if isinstance(self.linker, TubeletLinker):
            scores, self._history = self.linker.step(frame, self._history, correlation)
            ranked, order = torch.from_numpy(scores).sort(descending=True, stable=True)
            linked = unlinked[order]  # a copy, so that the caller's edits do not reach the history
            linked.scores = ranked
        else:
            height, width = unlinked.image_size
            tracked, self._tracks = self.linker.step(
                frame, self._tracks, correlation, (width, height)
            )
            linked = _as_instances(tracked, (height, width))
        return FrameResult(index, linked, unlinked)


def _build_linker(cfg: CfgNode) -> TubeletLinker | TrackLinker:
    linking, architecture = cfg.MODEL.LINKING, cfg.MODEL.META_ARCHITECTURE
    # Where classes compete, an object's label may flicker, and its links should not end.
    per_class = not (architecture in ("STDnet", "LSTT") and cfg.MODEL.CLASSES_COMPETE)
    if linking.METHOD == "tracks":
        return TrackLinker(per_class)
    if linking.SUPPRESSION and linking.AFFINITY != "correlation":
        raise InputError("MODEL.LINKING.SUPPRESSION needs MODEL.LINKING.AFFINITY correlation")
    return TubeletLinker(
        length=linking.LENGTH,
        affinity_weight=linking.AFFINITY_WEIGHT,
        steady_deviation=linking.STEADY_DEVIATION if linking.CONFIDENCE_VARIABILITY else None,
        suppress=linking.SUPPRESSION,
        per_class=per_class,
    )


def _as_instances(tracked: TrackedDetections, image_size: tuple[int, int]) -> Instances:
    order = np.argsort(-tracked.scores, kind="stable")
    boxes, scores, classes, ids = (torch.from_numpy(column[order]) for column in tracked)
    return Instances(
        image_size,
        pred_boxes=Boxes(boxes),
        scores=scores.float(),
        pred_classes=classes,
        track_ids=ids,
    )


def as_table(instances: Instances, frame: int) -> BoxTable:
    """One frame's detections as rows of its video's results."""
    # Rounded as in result files, so that scoring them again gives the same digits.
    corners = instances.pred_boxes.tensor.numpy().astype(float).round(SAVED_DECIMALS)
    xywh = np.c_[corners[:, :2], corners[:, 2:] - corners[:, :2]].round(SAVED_DECIMALS)
    ids = instances.track_ids.numpy() if instances.has("track_ids") else -1
    return BoxTable.of(frame, xywh, instances.pred_classes.numpy(), instances.scores.numpy(), ids)
