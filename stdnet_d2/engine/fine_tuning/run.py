"""Score, train, score again, and save the best."""

import logging
import shlex
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from ...config.keys import AddConfig
from ...data.catalog import training_splits
from ...errors import InputError
from ...signals import Interrupted
from ..checkpoints.checkpointer import Checkpointer
from ..detector import load_detector
from ..export import can_export, write_onnx
from ..folder import refuse_earlier_run
from ..object_sizes import shrink_for_large_objects
from ..processes import listening_for_stop
from ..run import working_in_folder, write_config
from ..trainer import Trainer
from .choice import START, Candidate, best_weights
from .hold_out import shares_a_video
from .judge import Judge, Verdict
from .namer_choice import keep_best_namer, new_namer
from .recipe import configs_for, datasets_for

logger = logging.getLogger(__name__)

_SCORING_SHARE = 0.04  # of the time, for each of the three or four scorings
_SAVING_SECONDS = 3.0
_LEAST_TRAINING_SHARE = 1 / 3  # if all else takes longer, the run goes over its time


class Request(NamedTuple):
    data: str
    val: str | None
    model: str
    overrides: Sequence[str]  # KEY VALUE pairs
    seconds: float
    started: float  # by time.monotonic


def fine_tune(
    request: Request, trainer_class: type[Trainer] | None = None, add_config: AddConfig = None
) -> None:
    start_cfg, cfg = configs_for(request.model, request.overrides, add_config)
    data, own_val = training_splits(request.data)
    request = request._replace(data=data, val=request.val or own_val)
    cfg.DATASETS.TRAIN = (request.data,)
    train, val = datasets_for(cfg, request.data, request.val)
    judge = Judge(val, train.classes, _SCORING_SHARE * request.seconds)
    with working_in_folder(cfg, "try again with another --output"):
        refuse_earlier_run(Path(cfg.OUTPUT_DIR), "give another --output")
        namer = new_namer(cfg, train, request.seconds)
        start, began = load_detector(start_cfg), time.monotonic()
        before = judge(start_cfg, start)
        logger.info("%s starts at APc %.1f", request.model, before.finding)

        dense = cfg.MODEL.META_ARCHITECTURE == "STDnetDense"
        if dense and "INPUT.MAX_FRAME_SIDE" not in request.overrides[::2]:
            shrink_for_large_objects(cfg, train)
        now = time.monotonic()
        scoring = (3 if namer else 2) * (now - began)
        left = request.started + request.seconds - now - scoring - _SAVING_SECONDS
        cfg.SOLVER.MAX_MINUTES = max(left, _LEAST_TRAINING_SHARE * request.seconds) / 60
        trainer = (trainer_class or Trainer)(cfg, train)
        stop = _train(trainer)

        cfg = trainer.cfg
        same_clips = not request.val and shares_a_video(train, val)
        best = best_weights(judge, cfg, trainer.model, start.state_dict(), before, same_clips)
        if best.name == START:  # it keeps the settings with which it was judged
            cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST = start_cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST
            for key in "SCALE", "TRAINED_FRAME_SIZE", "MAX_FRAME_SIDE":
                cfg.INPUT[key] = start_cfg.INPUT[key]
        if namer:
            trainer.model.load_state_dict(best.weights)
            best = best._replace(verdict=keep_best_namer(judge, cfg, trainer.model.eval(), namer))
        cfg.DATASETS.TEST = (request.val,) if request.val else ()
        path = _save(trainer, best)
        logger.info("%s", _summary(request, judge, before, best, path))
    if stop:
        raise stop


def _train(trainer: Trainer) -> Interrupted | None:
    """A signal ends the training early. What it has learnt is still judged and kept."""
    trainer.resume_or_load(resume=False)
    try:
        with listening_for_stop():
            trainer.train()
    except Interrupted as stop:
        return stop
    except FloatingPointError as error:
        raise InputError(
            f"training diverged: {error}\nCheck the labels, or set a lower SOLVER.BASE_LR"
        ) from error
    return None


def _save(trainer: Trainer, best: Candidate) -> Path:
    """Returns the file for `detect`."""
    cfg, model = trainer.cfg, trainer.model.eval()
    model.load_state_dict(best.weights)
    cfg.TEST.SCORE_THRESHOLD = best.verdict.threshold
    Checkpointer(model, cfg).save("model_final")
    write_config(cfg)
    path = Path(cfg.OUTPUT_DIR, "model_final.pth")
    if not can_export(model):
        return path
    write_onnx(model, cfg, path.with_suffix(".onnx"), _calibration_samples(trainer))
    return path.with_suffix(".onnx")


def _calibration_samples(trainer: Trainer) -> list[np.ndarray] | None:
    batch = next(trainer._trainer.batches)
    return list(batch["planes"].cpu().numpy()) if isinstance(batch, dict) else None


def _summary(request: Request, judge: Judge, before: Verdict, best: Candidate, path: Path) -> str:
    after = best.verdict
    rows = [["APc", before.finding, after.finding]]
    if after.by_class is not None:
        rows = [
            ["APc, all classes as one", *rows[0][1:]],
            ["APc by class", before.by_class, after.by_class],
        ]
    source = request.val or f"a part of {request.data} that was not trained on"
    lines = [
        f"Scores on {source} (frames: {judge.frames}, objects: {judge.objects}):",
        tabulate(rows, ["", "before", "after"], floatfmt=".1f", missingval="-"),
        f"Kept the {best.name} weights, with the score threshold {after.threshold:.2f}.",
    ]
    if best.name == START or not after.finding:
        lines.append(
            "Training did not help: check the labels with `stdnet-d2 inspect`, "
            "or give more --minutes."
        )
    elif after.finding < before.finding:
        lines.append(
            f"{request.model} found more on these frames. More labels or minutes may help."
        )
    command = ["stdnet-d2", "detect", request.val or request.data, "--model", str(path), "--render"]
    return "\n".join([*lines, f"Next: {shlex.join(command)}"])
