"""The temporal half of STDnet-ST, as a post-processor for any Detectron2 detector."""

from typing import Any, NamedTuple

import torch
from detectron2.config import CfgNode, configurable
from detectron2.structures import Instances
from torch import Tensor

from ..data.records import BoxTable
from ..errors import InputError
from ..linking import FrameDetections, History, TubeletLinker
from ..ops import correlate_regions


class VideoState(NamedTuple):
    """All that is kept of a video's past. `VideoState()` starts a video."""

    history: History = History()
    regions: Tensor | None = None  # the previous frame's, so that it passes the network only once


class TemporalPostProcessor:
    """Rescores one frame's detections from the frames before it.

    Evaluation and prediction both stream through this, so they cannot disagree.
    """

    @configurable
    def __init__(self, *, linker: TubeletLinker | None, correlate: bool) -> None:
        self.linker = linker
        self.correlate = correlate

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        linking = cfg.MODEL.LINKING
        stdnet = cfg.MODEL.META_ARCHITECTURE == "STDnet"
        correlate = linking.AFFINITY == "correlation"
        if linking.ENABLED and correlate and not stdnet:
            raise InputError("MODEL.LINKING.AFFINITY: only STDnet has regions to correlate")
        if linking.ENABLED and linking.SUPPRESSION and not correlate:
            raise InputError("MODEL.LINKING.SUPPRESSION needs MODEL.LINKING.AFFINITY correlation")
        linker = TubeletLinker(
            length=linking.LENGTH,
            affinity_weight=linking.AFFINITY_WEIGHT,
            steady_deviation=linking.STEADY_DEVIATION if linking.CONFIDENCE_VARIABILITY else None,
            suppress=linking.SUPPRESSION,
            # Where classes compete, an object's label may flicker, and its tubelet should not end.
            per_class=not (stdnet and cfg.MODEL.STDNET.CLASSES_COMPETE),
        )
        return {"linker": linker if linking.ENABLED else None, "correlate": correlate}

    def __call__(self, output: dict[str, Any], state: VideoState) -> tuple[Instances, VideoState]:
        """A detector's output for one frame -> its detections on the CPU, best first."""
        instances = output["instances"].to("cpu")
        if self.linker is None:
            return instances, state
        regions = output["regions"] if self.correlate else None
        correlation = None
        if regions is not None and state.regions is not None:
            correlation = correlate_regions(state.regions, regions).cpu().numpy()
        frame = FrameDetections(
            instances.pred_boxes.tensor.numpy(),
            instances.scores.numpy(),
            instances.pred_classes.numpy(),
            instances.pred_regions.numpy() if self.correlate else None,
        )
        scores, history = self.linker.step(frame, state.history, correlation)
        instances.scores = torch.from_numpy(scores)
        # Indexing copies, so the caller may edit the result without touching the history.
        ranked = instances[instances.scores.argsort(descending=True, stable=True)]
        return ranked, VideoState(history, regions)


def as_table(instances: Instances, frame: int) -> BoxTable:
    """One frame's detections as rows of its video's results."""
    xywh = instances.pred_boxes.tensor.cpu().numpy().astype(float)
    xywh[:, 2:] -= xywh[:, :2]
    classes, scores = instances.pred_classes.cpu().numpy(), instances.scores.cpu().numpy()
    return BoxTable.of(frame, xywh, classes, scores)
