"""The best one-to-one choice among a few offers each, by Bertsekas's auction.

Unlike SciPy's solvers it needs no full matrix, and no import that would slow a command's start.
"""

import numpy as np

from ...jit import inner
from .state import NONE, record

OFFER = record("gain", "item")  # (bidders, CHOICES), all zero at first
ITEM = record("price", "owner")
CHOICES = 5  # offers that a bidder keeps
LEAST_RAISE = 0.01  # the result is within this of the best, for each bidder


@inner
def offer(offers: np.ndarray, bidder: int, item: int, gain: float) -> None:
    """Keep the offer in place of the bidder's worst, if it is better."""
    worst = 0
    for k in range(1, CHOICES):
        if offers[bidder, k].gain < offers[bidder, worst].gain:
            worst = k
    if gain > offers[bidder, worst].gain:
        offers[bidder, worst].item, offers[bidder, worst].gain = item, gain


@inner
def auction(offers: np.ndarray, items: np.ndarray) -> None:
    """Give the items the owners that make the sum of gains highest. Some may stay with NONE."""
    for j in range(len(items)):
        items[j].owner, items[j].price = NONE, 0.0
    for newcomer in range(len(offers)):
        bidder = newcomer
        while bidder != NONE:
            best, second, wanted = 0.0, 0.0, NONE  # going without is worth nothing
            for k in range(CHOICES):
                choice = offers[bidder, k]
                worth = choice.gain - items[choice.item].price if choice.gain > 0 else 0.0
                if worth > best:
                    best, second, wanted = worth, best, choice.item
                elif worth > second:
                    second = worth
            if wanted == NONE:
                break
            items[wanted].price += best - second + LEAST_RAISE
            items[wanted].owner, bidder = bidder, items[wanted].owner
