"""Whether a fine-tuned model names its tracks with a namer, and with which."""

import logging
import math

from detectron2.config import CfgNode
from torch import nn

from ...inference import Settings
from ...naming.learning import learn_namer
from ...structures import Dataset
from .judge import Judge, Verdict

_PIXELS_A_SECOND = 5_000_000  # of the run; decoding these takes a few percent of it

logger = logging.getLogger(__name__)


def new_namer(cfg: CfgNode, train: Dataset, seconds: float) -> list[float]:
    """For a run of so many `seconds`. It is empty where none can be learnt or used."""
    usable = Settings.of_config(cfg).gives_tracks and cfg.MODEL.CLASSES_COMPETE
    if not usable or len(train.classes) < 2 or cfg.SOLVER.NAMER_FRAMES:  # the trainer learns that
        return []
    pixels = math.prod(train.videos[0].size or ())
    return learn_namer(train, int(seconds * _PIXELS_A_SECOND / pixels))


def keep_best_namer(judge: Judge, cfg: CfgNode, model: nn.Module, new: list[float]) -> Verdict:
    """Leave in `cfg` the best of its own namer, none and the `new` one. A tie changes nothing."""
    own = cfg.MODEL.LINKING.NAMER
    namers = [own, [], new] if own else [[], new]
    verdicts = judge.with_each_namer(cfg, model, namers)
    best = max(range(len(namers)), key=lambda k: verdicts[k].merit)
    cfg.MODEL.LINKING.NAMER = namers[best]
    by = "look and movement" if namers[best] else "the detector alone"
    logger.info("Tracks are named by %s, which scored best", by)
    return verdicts[best]
