"""From a window's traits to the odds of each class.

It is a logistic regression, since a dataset has few objects, however many frames. Each trait also
enters by its distance from the usual, so that a class may lie between two others. Colour and
grey footage share the weights in part: an object's heat does not look like its outline.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .traits import TRAITS

_TERMS = 2 * (2 * (TRAITS - 1) + 1)
_MOST_DEVIATIONS = 3.0  # one strange trait must not outvote the rest
_LEAST_SPREAD = 0.01
_WEIGHT_DECAY = 0.02
_DECIMALS = 3


class Namer(NamedTuple):
    centre: np.ndarray  # (TRAITS,)
    spread: np.ndarray  # (TRAITS,)
    weights: np.ndarray  # (_TERMS, classes)

    @staticmethod
    def count_numbers(classes: int) -> int:
        return 2 * TRAITS + _TERMS * classes

    @classmethod
    def of_numbers(cls, numbers: Sequence[float]) -> "Namer":
        centre, spread, weights = np.split(np.array(numbers, float), [TRAITS, 2 * TRAITS])
        return cls(centre, spread, weights.reshape(_TERMS, -1))

    def as_numbers(self) -> list[float]:
        """As a config holds it."""
        return np.concatenate(self, axis=None).round(_DECIMALS).tolist()

    @classmethod
    def fitted(cls, traits: np.ndarray, class_ids: np.ndarray) -> "Namer":
        """Every class needs examples. They all weigh the same, however common they are."""
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        counts = np.bincount(class_ids)
        blank = cls(traits.mean(0), traits.std(0), np.zeros((_TERMS, len(counts))))
        terms, truth = blank._terms(traits), np.eye(len(counts))[class_ids]
        shares = 1 / (len(counts) * counts[class_ids, None])

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds = log_softmax(terms @ flat.reshape(blank.weights.shape), axis=1)
            gradient = terms.T @ (shares * (np.exp(log_odds) - truth))
            loss = _WEIGHT_DECAY / 2 * flat @ flat - (shares * truth * log_odds).sum()
            return loss, gradient.ravel() + _WEIGHT_DECAY * flat

        best = minimize(loss_and_gradient, blank.weights.ravel(), jac=True, method="L-BFGS-B").x
        return blank._replace(weights=best.reshape(blank.weights.shape))

    def logits(self, traits: np.ndarray) -> np.ndarray:
        """(N, TRAITS) -> (N, classes)."""
        return self._terms(traits) @ self.weights

    def _terms(self, traits: np.ndarray) -> np.ndarray:
        deviations = (traits - self.centre) / np.maximum(self.spread, _LEAST_SPREAD)
        deviations = deviations[:, 1:].clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        shared = np.c_[deviations, np.abs(deviations), np.ones(len(traits))]
        return np.c_[shared, shared * (traits[:, :1] - self.centre[0])]
