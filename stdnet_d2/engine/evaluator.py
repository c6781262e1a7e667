"""Scoring a model on videos, as a Detectron2 DatasetEvaluator."""

import json
import logging
from collections import OrderedDict
from dataclasses import replace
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
from ..inference import Settings
from ..inference.linker import Linker
from ..structures import BoxTable, Dataset, Results
from .model_io import OutputReader

logger = logging.getLogger(__name__)


class VideoEvaluator(DatasetEvaluator):
    """The sink of a test run: it scores the pipeline's results by cfg.TEST.PROTOCOL.

    Detectron2's test loop ends at the detector, so its outputs pass the pipeline's `Linker` on
    their way in. Inputs need "video" and "frame_id", with a video's frames together and in order.
    `evaluate` gives "bbox", and with linking also "bbox_unlinked". Undefined scores are NaN.
    """

    def __init__(self, cfg: CfgNode, dataset: str | Dataset, output_dir: str | Path | None = None):
        if not isinstance(dataset, Dataset):
            merge, max_frames = cfg.DATASETS.MERGE_CLASSES, cfg.TEST.MAX_FRAMES_PER_VIDEO
            dataset = load_with_frames(dataset, merge, max_frames)
        self.dataset, self.live = dataset, cfg.TEST.LIVE
        settings = Settings.of_config(cfg)
        self.tasks = {"bbox": settings}
        if settings.link:
            self.tasks["bbox_unlinked"] = replace(settings, link=False)
        self.protocol = cfg.TEST.PROTOCOL
        self.class_agnostic = cfg.TEST.CLASS_AGNOSTIC or cfg.DATASETS.MERGE_CLASSES
        self._frames_by_video = {video.name: video.frames for video in dataset.videos}
        self.output_dir = None if output_dir is None else Path(output_dir)
        self.classes = settings.result_classes if cfg.DATASETS.CLASSES else dataset.classes
        self.reset()

    def reset(self) -> None:
        self._tables: dict[str, dict[str, list[BoxTable]]] = {task: {} for task in self.tasks}
        self._linkers: dict[str, Linker] = {}
        self._video, self._frame = "", -1

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for given, output in zip(inputs, outputs, strict=True):
            video, index = given["video"], given["frame_id"]
            if video not in self._tables["bbox"]:
                self._finish_video()
                self._start_video(video)
            elif video != self._video or index <= self._frame:
                raise InputError(f"{video}: frame {index} is out of order, so it cannot be linked")
            self._frame, found = index, self._read(given, output)
            for task, linker in self._linkers.items():
                self._tables[task][video] += [result.boxes for result in linker.push(found)]

    def _start_video(self, name: str) -> None:
        self._video, self._read = name, OutputReader(self.tasks["bbox"].correlate)
        for task, settings in self.tasks.items():
            self._linkers[task] = Linker(settings, self._fps(name), self.live)
            self._tables[task][name] = []

    def _fps(self, video: str) -> float:
        frames = self._frames_by_video.get(video)
        return frames.fps if frames else 30.0

    def _finish_video(self) -> None:
        for task, linker in self._linkers.items():
            self._tables[task][self._video] += [result.boxes for result in linker.finish()]
        self._linkers = {}

    def evaluate(self) -> dict[str, dict[str, float]]:
        self._finish_video()
        shares = comm.gather(self._tables)
        if not comm.is_main_process():
            return {}
        results = {task: self._joined([share[task] for share in shares]) for task in self.tasks}
        scores = {
            task: score(self.dataset, videos, self.protocol, self.class_agnostic)
            for task, videos in results.items()
        }
        logger.info("%s\n%s", self.dataset.name, format_scores(scores, self.protocol))
        if self.output_dir is not None:
            self._save(self.output_dir, results["bbox"], scores)
        return OrderedDict(
            (task, {key: np.nan if value is None else value for key, value in values.items()})
            for task, values in scores.items()
        )

    def _joined(self, shares: list[dict[str, list[BoxTable]]]) -> Results:
        results = Results({}, self.classes)
        for video, tables in (item for share in shares for item in share.items()):
            if video in results:
                raise InputError(f"{video}: split between processes, so it cannot be linked")
            results[video] = table = BoxTable.concat(tables)
            if len(table) and table.class_id.max() >= len(self.classes):
                if not self.class_agnostic:
                    raise InputError(
                        "the model has more classes than the data: set DATASETS.CLASSES"
                    )
                results[video] = replace(table, class_id=np.zeros_like(table.class_id))
        return results

    def _save(self, folder: Path, results: Results, scores: dict[str, Any]) -> None:
        linked = self.tasks["bbox"].gives_tracks
        for video in self.dataset.videos:
            result, fps = replace(video, labels=results[video.name]), self._fps(video.name)
            write_results(folder / "results", result, self.classes, fps=fps, linked=linked)
        with atomic_path(folder / "scores.json") as scratch:
            scratch.write_text(json.dumps({"protocol": self.protocol, **scores}, indent=2))
