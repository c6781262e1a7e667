"""Scoring a model on videos, as a Detectron2 DatasetEvaluator."""

import json
import logging
from collections import OrderedDict, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.config import CfgNode
from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm

from ..data import write_results
from ..data.selection import load_with_frames
from ..errors import InputError
from ..evaluation import format_scores, score
from ..files import atomic_path
from ..structures import BoxTable
from .stream import FrameResult, VideoStream, as_table

logger = logging.getLogger(__name__)


class VideoEvaluator(DatasetEvaluator):
    """Links any detector's outputs as cfg.MODEL.LINKING says, and scores them by cfg.TEST.PROTOCOL.

    Inputs need "video" and "frame_id", and each video's frames must come together and in order.
    `evaluate` gives "bbox", and with linking also "bbox_unlinked". Undefined scores are NaN.
    """

    def __init__(self, cfg: CfgNode, dataset_name: str, output_dir: str | Path | None = None):
        self.dataset = load_with_frames(
            dataset_name, cfg.DATASETS.MERGE_CLASSES, cfg.TEST.MAX_FRAMES_PER_VIDEO
        )
        self.protocol = cfg.TEST.PROTOCOL
        self.class_agnostic = cfg.TEST.CLASS_AGNOSTIC or cfg.DATASETS.MERGE_CLASSES
        self.new_stream = partial(VideoStream, cfg, live=cfg.TEST.LIVE)
        self.output_dir = None if output_dir is None else Path(output_dir)

        classes = self.dataset.classes
        model_classes = cfg.DATASETS.CLASSES or classes
        unknown = tuple(name for name in model_classes if name not in classes)
        if len(unknown) == len(model_classes) and not self.class_agnostic:
            raise InputError(
                f"{dataset_name} has the classes {list(classes)}, the model {list(model_classes)}: "
                "set TEST.CLASS_AGNOSTIC True to score them as one"
            )
        self.dataset = replace(self.dataset, classes=classes + unknown)
        self.class_ids = np.array([self.dataset.classes.index(name) for name in model_classes])
        self.reset()

    def reset(self) -> None:
        self._tables: dict[str, dict[str, list[BoxTable]]] = defaultdict(dict)
        self._video, self._frame, self._stream = "", -1, self.new_stream()

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for frame, output in zip(inputs, outputs, strict=True):
            video, index = frame["video"], frame["frame_id"]
            if video != self._video and video not in self._tables["bbox"]:
                self._keep(self._stream.finish())
                self._video, self._stream = video, self.new_stream()
            elif video != self._video or index <= self._frame:
                raise InputError(f"{video}: frame {index} is out of order, so it cannot be linked")
            self._frame = index
            self._keep(self._stream.push(index, output))

    def _keep(self, results: list[FrameResult]) -> None:
        for index, linked, unlinked in results:
            tasks = (
                {"bbox": linked, "bbox_unlinked": unlinked}
                if self._stream.linker
                else {"bbox": linked}
            )
            for task, instances in tasks.items():
                self._tables[task].setdefault(self._video, []).append(as_table(instances, index))

    def evaluate(self) -> dict[str, dict[str, float]]:
        self._keep(self._stream.finish())
        shares = comm.gather(dict(self._tables))
        if not comm.is_main_process():
            return {}
        detections: dict[str, dict[str, BoxTable]] = defaultdict(dict)
        for share in shares:
            for task, videos in share.items():
                for video, tables in videos.items():
                    if video in detections[task]:
                        raise InputError(
                            f"{video}: split between processes, so it cannot be linked"
                        )
                    detections[task][video] = self._in_dataset_classes(BoxTable.concat(tables))
        scores = {
            task: score(self.dataset, videos, self.protocol, self.class_agnostic)
            for task, videos in detections.items()
        }
        logger.info("%s\n%s", self.dataset.name, format_scores(scores, self.protocol))
        if self.output_dir is not None:
            self._save(self.output_dir, detections["bbox"], scores)
        return OrderedDict(
            (task, {key: np.nan if value is None else value for key, value in values.items()})
            for task, values in scores.items()
        )

    def _in_dataset_classes(self, table: BoxTable) -> BoxTable:
        if len(table) and table.class_id.max() >= len(self.class_ids):
            if not self.class_agnostic:
                raise InputError("the model has more classes than the data: set DATASETS.CLASSES")
            return replace(table, class_id=np.zeros_like(table.class_id))
        return replace(table, class_id=self.class_ids[table.class_id])

    def _save(self, folder: Path, detections: dict[str, BoxTable], scores: dict[str, Any]) -> None:
        for video in self.dataset.videos:
            result = replace(video, labels=detections[video.name])
            write_results(folder / "results", result, self.dataset.classes)
        with atomic_path(folder / "scores.json") as scratch:
            scratch.write_text(json.dumps({"protocol": self.protocol, **scores}, indent=2))
