"""Scoring several sets of weights on the same held-out frames, within a time limit."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from detectron2.config import CfgNode
from torch import nn

from ...errors import InputError
from ...evaluation import score_centres
from ...inference import Pipeline, Settings
from ...inference.inputs import prepare
from ...inference.linker import Linker
from ...inference.records import Found
from ...structures import BoxTable, Dataset, Video
from ..detector import pipeline_for
from .hold_out import count_objects, labelled_frames, stretches

_CONTEXT = 12  # frames on each side of a stretch, for motion and links
_FEW_OBJECTS = 10  # to get past them, scoring may take twice its time
_TRUSTED_OBJECTS = 30  # with this many, the fitted threshold counts as much as the model's own


class Verdict(NamedTuple):
    finding: float  # APc, with all classes as one
    by_class: float | None  # APc; None if the model has one class, or not the data's
    threshold: float

    @property
    def merit(self) -> float:
        return self.finding + (self.by_class or 0)


class Judge:
    """The first call scores as many frames as `seconds` allow. Later calls score the same."""

    def __init__(self, dataset: Dataset, classes: tuple[str, ...], seconds: float) -> None:
        """`classes`, those of the training data, are the first of the dataset's."""
        # Stretches without objects find false alarms, but cannot be scored alone.
        parts = stretches(dataset)
        first = next((part for part in parts if count_objects([part])), None)
        if first is None:
            raise InputError(f"{dataset.name}: has no labelled object to score on")
        self.dataset = replace(dataset, videos=(first, *(p for p in parts if p is not first)))
        self.classes, self.seconds = classes, seconds

    @property
    def objects(self) -> int:
        return count_objects(self.dataset.videos)

    @property
    def frames(self) -> int:
        return sum(len(labelled_frames(video)) for video in self.dataset.videos)

    def __call__(self, cfg: CfgNode, model: nn.Module) -> Verdict:
        """The verdict at the threshold that suits these frames, which linking depends on too."""
        return self.with_each_namer(cfg, model, [cfg.MODEL.LINKING.NAMER])[0]

    def with_each_namer(
        self, cfg: CfgNode, model: nn.Module, namers: Sequence[list[float]]
    ) -> list[Verdict]:
        cfg = cfg.clone()
        cfg.MODEL.LINKING.NAMER = max(namers, key=len)  # so that boxes are measured for them
        cfg.MODEL.LINKING.UNCLEAR_CLASS = ""
        cfg.TEST.RUNTIME = "torch"  # an export would take longer than the scoring
        pipeline = pipeline_for(cfg, model)
        found = self._detect(pipeline)
        each = (replace(pipeline.settings, namer=tuple(namer)) for namer in namers)
        return [self._verdict(found, settings) for settings in each]

    def _verdict(self, found: list[list[Found]], settings: Settings) -> Verdict:
        fitted = score_centres(self.dataset, self._link(found, settings), True).threshold
        if fitted is not None:
            trust = self.objects / (self.objects + _TRUSTED_OBJECTS)
            threshold = round(trust * fitted + (1 - trust) * settings.threshold, 3)
            settings = replace(settings, threshold=threshold)
        boxes = self._link(found, settings)
        names_them = len(self.classes) > 1 and settings.classes == self.classes
        by_class = score_centres(self.dataset, boxes).ap if names_them else None
        finding = score_centres(self.dataset, boxes, class_agnostic=True).ap
        return Verdict(finding or 0.0, by_class, settings.threshold)

    def _detect(self, pipeline: Pipeline) -> list[list[Found]]:
        started, found, objects = time.monotonic(), [], 0
        for video in self.dataset.videos:
            inputs = prepare(
                _with_context(video),
                pipeline.settings,
                pipeline.detector,
                live=False,
                name=video.name,
            )
            found.append(list(pipeline.detector(inputs, False)))
            objects += count_objects([video])
            if time.monotonic() - started > self.seconds * (2 if objects < _FEW_OBJECTS else 1):
                break
        self.dataset = replace(self.dataset, videos=self.dataset.videos[: len(found)])
        self.seconds = np.inf
        return found

    def _link(self, found: list[list[Found]], settings: Settings) -> dict[str, BoxTable]:
        tables = {}
        for video, frames in zip(self.dataset.videos, found, strict=True):
            assert video.frames is not None
            linker = Linker(settings, video.frames.fps, live=False)
            results = [result for frame in frames for result in linker.push(frame)]
            boxes = BoxTable.concat([result.boxes for result in results + linker.finish()])
            tables[video.name] = boxes[np.isin(boxes.frame, labelled_frames(video))]
        return tables


def _with_context(stretch: Video) -> Iterable[tuple[int, np.ndarray]]:
    assert stretch.frames is not None
    indices, labelled = stretch.frames.indices, labelled_frames(stretch)
    first, last = (bisect_left(indices, index) for index in labelled[[0, -1]])
    return stretch.frames.read(indices[max(first - _CONTEXT, 0) : last + _CONTEXT + 1])
