"""Which weights a fine-tuning run keeps."""

import copy
from collections.abc import Mapping
from typing import NamedTuple

from detectron2.config import CfgNode
from torch import Tensor, nn

from .judge import Judge, Verdict

TRAINED, BLENDED, START = "trained", "blend of the trained and the starting", "starting"
_TRAINED_SHARE = 0.7  # of the blend; it loses little of what was learnt
# A tiny hold-out must differ by more than one object to speak against all the training data.
_OBJECTS_OF_DOUBT = 1.5
# Frames like those trained on cannot show what was forgotten, so the blend wins a near tie.
_NEAR_TIE = 2.0

Weights = Mapping[str, Tensor]


class Candidate(NamedTuple):
    name: str
    weights: Weights
    verdict: Verdict


def best_weights(
    judge: Judge, cfg: CfgNode, model: nn.Module, start: Weights, before: Verdict
) -> Candidate:
    """The model's own, those it started from, or a blend, which forgets less than the first."""
    trained = copy.deepcopy(model.state_dict())
    carried = {k: v for k, v in start.items() if k in trained and v.shape == trained[k].shape}
    blend = {
        k: v.lerp(trained[k], _TRAINED_SHARE) for k, v in carried.items() if v.is_floating_point()
    }
    candidates = []
    for name, weights in (TRAINED, trained), (BLENDED, trained | blend):
        model.load_state_dict(weights)
        candidates.append(Candidate(name, weights, judge(cfg, model.eval())))
    own, blended = (candidate.verdict.merit for candidate in candidates)
    doubt = 100 * _OBJECTS_OF_DOUBT / judge.objects
    best = candidates[0] if own > blended + _NEAR_TIE + doubt else candidates[1]
    # The starting weights can stand in only if they name what the data names, or need not name.
    names_them = len(judge.classes) == 1 or before.by_class is not None
    leads = before.merit > max(own, blended) + doubt
    if leads and names_them and carried.keys() == trained.keys():
        return Candidate(START, carried, before)
    return best
