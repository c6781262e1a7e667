"""One small object: how it looks, how it moves, and what it should score."""

import math

import cv2
import numpy as np

from .chance import Chance
from .sprites import Shape

_LEAST_SIDE = {"vehicle": 7, "walker": 7, "bird": 5, "craft": 6}  # px; below it all are specks
FINENESS = 2  # sprite pixels a frame pixel, so that turning and shifting do not blur
# Only its look speaks for an object that never moves, and much else looks alike.
STANDING_SCORE = 0.45
_STANDING_SCORES = {"vehicle": 0.62, "walker": 0.55}  # these have a look of their own


def smallness(side: float) -> float:
    """A factor of the score: of two things that move, the smaller is likelier to be sought."""
    return float(np.interp(side, (20, 48), (1, 0.75)))


class Style:
    """What the objects of one kind in one scene have in common."""

    def __init__(self, chance: Chance, kind: str) -> None:
        self.shapes = [Shape(chance, kind) for _ in range(2)]
        largest = 22 if kind == "glow" else 36 if chance.happens(0.8) else 72
        self.side = chance.magnitude(_LEAST_SIDE.get(kind, 3), largest)
        if kind == "glow" and chance.happens(0.3):
            self.side = chance.between(2.2, 4.5)
        self.contrast = chance.magnitude(4, 160) if chance.happens(0.5) else chance.between(30, 170)
        self.polarity = chance.one_of([-1, 1, 0])
        self.variety = 1.33  # the factor by which one differs from the next
        self.colour = chance.one_of([0, 8, 25, 60])
        self.mottling = chance.one_of([0, 0.1, 0.25, 0.5]) * (kind != "glow")
        if kind == "vehicle" and chance.happens(0.6):  # traffic, as a drone sees it
            self.side, self.polarity = chance.between(11, 30), 0
            self.contrast = chance.between(50, 150)
        self.speed = chance.magnitude(0.08, 8) if chance.happens(0.7) else chance.magnitude(4, 60)
        self.standing = chance.one_of([0, 0, 0.15, 0.5] if kind != "vehicle" else [0.1, 0.5, 0.8])
        self.upright = chance.angle() if kind == "walker" and chance.happens(0.7) else None
        self.heading = chance.angle() if chance.happens(0.4) else None
        self.jitter = chance.one_of([0, 0, 0.02, 0.06, 0.15]) * (kind != "vehicle")
        self.shadow = chance.normal(0, 0.2, 2) if chance.happens(0.25) else None
        self.tail = (
            chance.between(1.5, 4) if kind in ("glow", "lump") and chance.happens(0.15) else 0
        )


def _paintwork(chance: Chance, road: np.ndarray) -> np.ndarray:
    """The tones of a car's body, roof and windows, in the light that `road` shows."""
    body = np.full(3, chance.one_of([15, 25, 40, 70, 130, 180, 235]) + chance.normal(0, 10))
    if chance.happens(0.25):
        body = chance.uniform(20, 110, 3) + 90 * np.eye(3)[chance.one_of([0, 2, 2])]
    windows = 0.15 * body + chance.between(0, 50)
    tones = np.array([body, body + chance.normal(10, 25), windows])
    haze = chance.between(0, 0.4)
    return ((1 - haze) * tones + haze * road).clip(0, 255)


class Thing:
    def __init__(self, chance: Chance, style: Style, place: np.ndarray, ground: np.ndarray) -> None:
        self.style, self.place = style, place
        self.shape = shape = chance.one_of(style.shapes)
        self.sides = np.maximum(
            shape.extent * style.side * style.variety ** chance.between(-1, 1), 2
        )
        self.heading = chance.angle()
        if style.heading is not None:
            self.heading = style.heading + chance.one_of([0, math.pi]) + chance.normal(0, 0.05)
        self.speed = (
            0.0 if chance.happens(style.standing) else style.speed * chance.magnitude(0.4, 2)
        )
        self.turning = chance.normal(0, chance.one_of([0.001, 0.01, 0.08])) or 1e-3
        self.moving = -math.inf, math.inf
        if chance.happens(0.25):  # it stops, or it starts
            change = chance.normal(0, 20)
            self.moving = (change, math.inf) if chance.happens(0.5) else (-math.inf, change)
        self.wobble = chance.wave(chance.magnitude(3, 40))
        self.restless = self.speed > 0 or chance.happens(0.4)  # people who stand still shift
        self.beat = chance.between(0.15, 0.9)

        lighter = (
            (style.polarity or chance.sign())
            * style.contrast
            * style.variety ** chance.between(-2.4, 1.2)
        )
        if not 0 < ground.mean() + lighter / 2 < 255:
            lighter = -lighter
        shades = lighter * np.array([1, chance.between(-0.3, 1.2), chance.between(-0.7, 0.8)])
        colour = min(style.colour, style.contrast)
        tones = (ground + shades[:, None] + chance.normal(0, colour, (3, 3))).clip(0, 255)
        if shape.kind == "vehicle" and style.contrast > 25 and chance.happens(0.8):
            tones = _paintwork(chance, ground)
        self._mottles = chance.standard_normal((3, 4), np.float32) * style.mottling
        self._mottles *= min(abs(lighter), 50)
        opacity = chance.between(0.4, 1) if shape.kind == "glow" else 1.0
        self._to_bgra = np.vstack([tones.T, np.ones(3)]).astype(np.float32) * (opacity / 255)
        self._sprites: dict[int, np.ndarray] = {}

    def sprite(self, time: float) -> np.ndarray:
        """(h, w, 4): BGR times cover, and cover."""
        pose = int(self._clock(time) * self.beat) % len(self.shape.poses) if self.speed else 0
        if pose not in self._sprites:
            size = np.ceil(self.sides * FINENESS).astype(int).tolist()
            shares = cv2.resize(self.shape.poses[pose], size, interpolation=cv2.INTER_AREA)
            sprite: np.ndarray = cv2.transform(shares.astype(np.float32), self._to_bgra)
            sprite[..., :3] += (cv2.resize(self._mottles, size) * sprite[..., 3])[..., None]
            self._sprites[pose] = sprite
        return self._sprites[pose]

    def state(self, time: float) -> tuple[float, float, float]:
        """Its x, y and heading."""
        elapsed = self._clock(time) - self._clock(0) if self.speed else 0.0
        heading = self.heading + self.turning * elapsed
        radius = self.speed / self.turning
        x = self.place[0] + radius * (math.sin(heading) - math.sin(self.heading))
        y = self.place[1] - radius * (math.cos(heading) - math.cos(self.heading))
        if self.restless and self.style.jitter:
            dx, dy = self.wobble(time) * self.style.jitter
            return x + dx * self.style.side, y + dy * self.style.side, heading + 3 * dx
        return x, y, heading

    def score(self, time: float, span: tuple[float, float]) -> float:
        """The further it moves within `span`, the higher."""
        here = self.state(time)[:2]
        moved = max(math.dist(here, self.state(other)[:2]) for other in span)
        side = self.sides.max()
        standing = _STANDING_SCORES.get(self.shape.kind, STANDING_SCORE)
        score = np.interp(moved / (3 + side), (0, 0.4, 3), (standing, 0.8, 1))
        return float(score * smallness(side))

    def _clock(self, time: float) -> float:
        return min(max(time, self.moving[0]), self.moving[1])
