"""Which weights a fine-tuning run keeps."""

import copy
from collections.abc import Mapping
from typing import NamedTuple

from detectron2.config import CfgNode
from torch import Tensor, nn

from .judge import Judge, Verdict

TRAINED, BLENDED, START = "trained", "mean of the starting and the trained", "starting"
# A tiny hold-out must differ by more than one object to speak against all the training data.
_OBJECTS_OF_DOUBT = 1.5
# Frames like those trained on cannot show what was forgotten, so the mean wins a near tie.
_NEAR_TIE = 2.0

Weights = Mapping[str, Tensor]


class Candidate(NamedTuple):
    name: str
    weights: Weights
    verdict: Verdict


def best_weights(
    judge: Judge, cfg: CfgNode, model: nn.Module, start: Weights, before: Verdict
) -> Candidate:
    """The model's own, those it started from, or their mean, which forgets less than the first."""
    trained = copy.deepcopy(model.state_dict())
    carried = {k: v for k, v in start.items() if k in trained and v.shape == trained[k].shape}
    means = {k: (v + trained[k]) / 2 for k, v in carried.items() if v.is_floating_point()}
    candidates = []
    for name, weights in (TRAINED, trained), (BLENDED, trained | means):
        model.load_state_dict(weights)
        candidates.append(Candidate(name, weights, judge(cfg, model.eval())))
    best = max(candidates, key=lambda each: each.verdict.merit + _NEAR_TIE * (each.name == BLENDED))
    # The starting weights can stand in only if they name what the data names, or need not name.
    names_them = len(judge.classes) == 1 or before.by_class is not None
    leads = before.merit > best.verdict.merit + 100 * _OBJECTS_OF_DOUBT / judge.objects
    if leads and names_them and carried.keys() == trained.keys():
        return Candidate(START, carried, before)
    return best
