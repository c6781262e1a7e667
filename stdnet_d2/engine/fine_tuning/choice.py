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
_NEAR_TIE = 2.0  # which the blend wins, as it forgets less
# On the clips that they learnt from, this share of what the trained weights find may be known by
# heart. Such frames cannot show what was forgotten.
_BY_HEART = 1 / 3

Weights = Mapping[str, Tensor]


class Candidate(NamedTuple):
    name: str
    weights: Weights
    verdict: Verdict


def best_weights(
    judge: Judge, cfg: CfgNode, model: nn.Module, start: Weights, before: Verdict, same_clips: bool
) -> Candidate:
    """The model's own, those it started from, or a blend, which forgets less than the first.

    `same_clips` says that the judge's frames come from videos that were trained on.
    """
    trained = copy.deepcopy(model.state_dict())
    carried = {k: v for k, v in start.items() if k in trained and v.shape == trained[k].shape}
    blend = {
        k: v.lerp(trained[k], _TRAINED_SHARE) for k, v in carried.items() if v.is_floating_point()
    }
    candidates = []
    for name, weights in (TRAINED, trained), (BLENDED, trained | blend):
        model.load_state_dict(weights)
        candidates.append(Candidate(name, weights, judge(cfg, model.eval())))
    own, blended = (candidate.verdict for candidate in candidates)
    doubt, credit = 100 * _OBJECTS_OF_DOUBT / judge.objects, 1.0
    if same_clips and own.finding > blended.finding:  # better naming still counts in full
        credit = max(blended.finding / own.finding, 1 - _BY_HEART)
    trained_lead = credit * own.merit > blended.merit + _NEAR_TIE + doubt
    best = candidates[0] if trained_lead else candidates[1]
    # The starting weights can stand in only if they name what the data names, or need not name.
    names_them = len(judge.classes) == 1 or before.by_class is not None
    leads = before.merit > max(own.merit, blended.merit) + doubt
    if leads and names_them and carried.keys() == trained.keys():
        return Candidate(START, carried, before)
    return best
