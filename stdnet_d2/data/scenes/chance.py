"""The random draws that scenes are made of."""

import math
from collections.abc import Sequence

import cv2
import numpy as np


class Chance(np.random.Generator):
    def __init__(self, seed: int | Sequence[int] | None = None) -> None:
        super().__init__(np.random.PCG64(seed))

    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def magnitude(self, low: float, high: float) -> float:
        """Each doubling from `low` to `high` is as likely."""
        return low * (high / low) ** self.random()

    def sign(self) -> int:
        return 1 if self.happens(0.5) else -1

    def angle(self) -> float:
        return math.tau * self.random()

    def one_of[T](self, options: Sequence[T]) -> T:
        return options[int(self.random() * len(options))]

    def field(self, size: tuple[int, int], cell: float, channels: int = 1) -> np.ndarray:
        """(H, W[, channels]) smooth noise of about unit deviation, with features of `cell` px."""
        shape = int(size[1] / cell) + 2, int(size[0] / cell) + 2, channels
        coarse = self.standard_normal(shape, np.float32)
        return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)

    def wave(self, period: float) -> "Wave":
        return Wave(self, period)


class Wave:
    """A smooth wandering in x and y, of about unit size, that is 0 at time 0."""

    def __init__(self, chance: Chance, period: float) -> None:
        self.rates = math.tau / period * chance.uniform(0.5, 1.5, (2, 2))
        self.phases = chance.uniform(0, math.tau, (2, 2))

    def __call__(self, time: float) -> np.ndarray:
        return (np.sin(self.phases + self.rates * time) - np.sin(self.phases)).sum(axis=1) / 2
