"""The pipeline's records as Detectron2's model inputs, and a model's outputs as records again."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.structures import Boxes, Instances

from ..inference.records import Found, Frame, Prepared
from ..inference.references import ReferenceSampler
from ..linking import FrameDetections
from ..modeling.lstt.window import with_references
from ..ops import correlate_regions
from ..structures import BoxTable
from ..threads import ordered_map
from .data.batches import ModelInput, model_input


def model_inputs(
    inputs: Iterable[Prepared], cfg: CfgNode, live: bool, preview: Iterable[Prepared] | None = None
) -> Iterator[ModelInput]:
    """One video's inputs. `preview` is a second reading of it, for LSTT's farthest references."""

    def convert(prepared: Prepared) -> ModelInput:
        frame, (width, height) = prepared.frame, prepared.size
        return {
            **model_input(prepared.make_pixels()[:height, :width], cfg.INPUT.FORMAT),
            "width": frame.size[0],
            "height": frame.size[1],
            "frame_id": frame.number,
            "prepared": prepared,
        }

    converted = map(convert, inputs) if live else ordered_map(convert, inputs, threads=1)
    if sampler := ReferenceSampler.for_config(cfg):
        again = None if preview is None else map(convert, preview)
        return with_references(converted, sampler, live, again)
    return converted


class OutputReader:
    """Call it with each input and output of one video, in order."""

    def __init__(self, correlate: bool) -> None:
        self.correlate = correlate
        self._regions: torch.Tensor | None = None  # kept, so that a frame passes the network once

    def __call__(self, given: ModelInput, output: dict[str, Any]) -> Found:
        instances = output["instances"].to("cpu")
        if "prepared" in given:
            frame = given["prepared"].frame
        else:  # from a loader that is not ours
            frame = Frame(given["frame_id"], instances.image_size[::-1])
        detections = FrameDetections(
            instances.pred_boxes.tensor.numpy(),
            instances.scores.numpy(),
            instances.pred_classes.numpy(),
            instances.pred_regions.numpy() if self.correlate else None,
        )
        found = Found(frame, detections).measured()
        if not self.correlate:
            return found
        before, self._regions = self._regions, output["regions"]
        if before is None:
            return found
        correlation = correlate_regions(before, output["regions"]).cpu().numpy()
        return found._replace(correlation=correlation)


def as_instances(boxes: BoxTable, size: tuple[int, int], with_ids: bool = False) -> Instances:
    instances = Instances(
        size[::-1],
        pred_boxes=Boxes(torch.from_numpy(boxes.xyxy)),
        scores=torch.from_numpy(boxes.score).float(),
        pred_classes=torch.from_numpy(boxes.class_id),
    )
    if with_ids:
        instances.track_ids = torch.from_numpy(boxes.track)
    return instances
