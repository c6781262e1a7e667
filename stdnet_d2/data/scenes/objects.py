"""The small objects of a scene: how they look, how they move, and their labels."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from .chance import Chance
from .sprites import Shape

_KINDS = ("glow", "glow", "lump", "lump", "vehicle", "vehicle", "walker", "walker", "bird", "craft")
_LEAST_SIDE = {"vehicle": 7, "walker": 7, "bird": 5, "craft": 6}  # px; below it all are specks
_MARGIN = 40  # px around the view; an object that leaves it comes back on the other side
_FINENESS = 2  # sprite pixels a frame pixel, so that turning and shifting do not blur
# Only its look speaks for an object that never moves, and much else looks alike.
STANDING_SCORE = 0.45


def smallness(side: float) -> float:
    """A factor of the score: of two things that move, the smaller is likelier to be sought."""
    return float(np.interp(side, (20, 48), (1, 0.75)))


class Sighting(NamedTuple):
    box: tuple[float, float, float, float]  # x1, y1, x2, y2; it may overhang the frame
    track: int
    score: float  # what a detector should give it
    evidence: float  # the root of the summed squares of the grey levels that it changed


class _Style:
    """What the objects of one kind in one scene have in common."""

    def __init__(self, chance: Chance, kind: str) -> None:
        self.shapes = [Shape(chance, kind) for _ in range(2)]
        largest = 22 if kind == "glow" else 36 if chance.happens(0.85) else 64
        self.side = chance.magnitude(_LEAST_SIDE.get(kind, 3), largest)
        if kind == "glow" and chance.happens(0.3):
            self.side = chance.between(2.2, 4.5)
        self.contrast = chance.magnitude(6, 160) if chance.happens(0.5) else chance.between(30, 170)
        self.polarity = chance.one_of([-1, 1, 0])
        self.variety = 1.33  # the factor by which one differs from the next
        self.colour = chance.one_of([0, 8, 25, 60])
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


class _Object:
    def __init__(
        self, chance: Chance, style: _Style, place: np.ndarray, ground: np.ndarray
    ) -> None:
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
        tones = (ground + shades[:, None] + chance.normal(0, style.colour, (3, 3))).clip(0, 255)
        if shape.kind == "vehicle" and chance.happens(0.7):
            tones[2] = 0.3 * tones[0] + chance.between(0, 40)  # windows
        opacity = chance.between(0.4, 1) if shape.kind == "glow" else 1.0
        self._to_bgra = np.vstack([tones.T, np.ones(3)]).astype(np.float32) * (opacity / 255)
        self._sprites: dict[int, np.ndarray] = {}

    def sprite(self, time: float) -> np.ndarray:
        """(h, w, 4): BGR times cover, and cover."""
        pose = int(self._clock(time) * self.beat) % len(self.shape.poses) if self.speed else 0
        if pose not in self._sprites:
            size = np.ceil(self.sides * _FINENESS).astype(int).tolist()
            shares = cv2.resize(self.shape.poses[pose], size, interpolation=cv2.INTER_AREA)
            self._sprites[pose] = cv2.transform(shares.astype(np.float32), self._to_bgra)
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
        score = np.interp(moved / (3 + side), (0, 0.4, 3), (STANDING_SCORE, 0.78, 1))
        return float(score * smallness(side))

    def _clock(self, time: float) -> float:
        return min(max(time, self.moving[0]), self.moving[1])


class Crowd:
    """From one to dozens of objects over `ground`, a BGR image of the view at time 0."""

    def __init__(self, chance: Chance, ground: np.ndarray, most: float = 36) -> None:
        """`most` is about their greatest number for each 200 × 200 px, but in a swarm."""
        self.size = size = np.array(ground.shape[1::-1])
        self.exposure = chance.one_of([0.02, 0.1, 0.3, 0.5, 0.8])  # in frames
        self.objects: list[_Object] = []
        swarm = chance.happens(0.15)  # a flock, or cells under a microscope: many, and all alike
        kinds = 1 if swarm else int(chance.integers(1, 4))
        for _ in range(kinds):
            style = _Style(chance, chance.one_of(_KINDS))
            if swarm:
                style.polarity, style.variety = style.polarity or chance.sign(), 1.1
            density = most * chance.between(0.6, 2) if swarm else chance.magnitude(2, most)
            density = min(density, 6000 / style.side**2) / kinds
            for _ in range(math.ceil(density * size.prod() / 200**2)):
                place = chance.uniform(-0.05, 1.05, 2) * size
                column, row = place.clip(0, size - 1).astype(int)
                self.objects += self._group(chance, style, place, ground[row, column])

    @staticmethod
    def _group(
        chance: Chance, style: _Style, place: np.ndarray, ground: np.ndarray
    ) -> list[_Object]:
        """One object, or a few that travel or are parked side by side."""
        group = [first := _Object(chance, style, place, ground)]
        axis = int(chance.happens(0.5))
        towards = (first.heading if style.upright is None else style.upright) + axis * math.pi / 2
        step = np.array([math.cos(towards), math.sin(towards)])
        parked = first.shape.kind == "vehicle" and not first.speed
        while len(group) < 8 and chance.happens(0.65 if parked else 0.13):
            place = place + step * (first.sides[axis] * chance.between(1.15, 1.6) + 1.5)
            group.append(other := _Object(chance, style, place, ground))
            other.heading, other.speed = first.heading, first.speed
            other.turning, other.moving = first.turning, first.moving
        return group

    def paint(
        self,
        image: np.ndarray,
        time: float,
        view: np.ndarray,
        span: tuple[float, float] | None = None,
    ) -> list[Sighting]:
        """Draw into a BGR image. `view` is (3, 3), from the pixels of time 0 to the image's.

        With `span`, the first and last time that a detector sees, it also returns the labels.
        """
        sightings = []
        for number, thing, lap, centre, heading in self._in_view(time, view):
            angle = heading if thing.style.upright is None else thing.style.upright
            angle += math.atan2(view[1, 0], view[0, 0])
            moves = thing.moving[0] < time < thing.moving[1]
            smear = min(thing.speed * self.exposure * moves, 30)
            blur = smear * np.array([math.cos(heading), math.sin(heading)])
            evidence = _draw(image, thing, time, centre, angle, blur)
            if span and evidence:
                cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
                width, height = thing.sides
                half = np.hypot((width * cos, width * sin), (height * sin, height * cos)) / 2
                half = np.maximum(half + abs(blur) / 3, 1.5)
                box = centre[0] - half[0], centre[1] - half[1], *(centre + half)
                track = number + len(self.objects) * lap
                sightings.append(Sighting(box, track, thing.score(time, span), evidence))
        return sightings

    def _in_view(
        self, time: float, view: np.ndarray
    ) -> Iterator[tuple[int, _Object, int, np.ndarray, float]]:
        states = np.array([thing.state(time) for thing in self.objects])
        places = cv2.perspectiveTransform(states[None, :, :2].copy(), view)[0]
        laps, places = np.divmod(places + _MARGIN, self.size + 2 * _MARGIN)
        places -= _MARGIN
        outside = np.maximum(-places, places - self.size).max(axis=1)
        for number, thing in enumerate(self.objects):
            if outside[number] < thing.style.side:
                lap = int(laps[number, 0] % 64 * 64 + laps[number, 1] % 64)
                yield number, thing, lap, places[number], states[number, 2]


def _draw(
    image: np.ndarray,
    thing: _Object,
    time: float,
    centre: np.ndarray,
    angle: float,
    blur: np.ndarray,
) -> float:
    """Blend one object in, and return the evidence of it."""
    style, sprite, (x, y) = thing.style, thing.sprite(time), centre
    longest, smear = thing.sides.max(), math.hypot(*blur)
    reach = longest * (0.6 if style.shadow is None else 1) + smear / 2 + 2
    left, top = max(int(x - reach), 0), max(int(y - reach), 0)
    patch = image[top : max(int(y + reach) + 1, 0), left : max(int(x + reach) + 1, 0)]
    if not patch.size:
        return 0.0
    cos, sin = math.cos(angle), math.sin(angle)
    if style.tail:
        _draw_tail(image, centre, -style.tail * longest * np.array([cos, sin]), time)

    def layer(dx: float, dy: float) -> np.ndarray:
        mx, my = (sprite.shape[1] - 1) / 2, (sprite.shape[0] - 1) / 2
        tx = (x + dx - left) * _FINENESS - 0.5 - cos * mx + sin * my
        ty = (y + dy - top) * _FINENESS - 0.5 - sin * mx - cos * my
        size = patch.shape[1] * _FINENESS, patch.shape[0] * _FINENESS
        fine = cv2.warpAffine(sprite, np.array([[cos, -sin, tx], [sin, cos, ty]]), size)
        drawn = cv2.resize(fine, patch.shape[1::-1])
        return (
            cv2.filter2D(drawn, -1, _streak(blur), borderType=cv2.BORDER_CONSTANT)
            if smear > 1.5
            else drawn
        )

    ground = patch.astype(np.float32)
    if style.shadow is not None:
        ground *= 1 - 0.4 * layer(*style.shadow * longest)[..., 3:]
    drawn = layer(0, 0)
    change = drawn[..., :3] - ground * drawn[..., 3:]
    patch[:] = (ground + change + 0.5).clip(0, 255)
    return cv2.norm(change) / math.sqrt(3)


def _streak(blur: np.ndarray) -> np.ndarray:
    """The kernel of motion blur."""
    half = int(abs(blur).max() / 2) + 1
    kernel = np.zeros((2 * half + 1, 2 * half + 1), np.uint8)
    start, end = (((half + side * blur / 2) * 16).astype(int).tolist() for side in (-1, 1))
    cv2.line(kernel, start, end, 255, 1, cv2.LINE_AA, 4)
    return kernel / np.float32(kernel.sum())


def _draw_tail(image: np.ndarray, start: np.ndarray, length: np.ndarray, time: float) -> None:
    """A faint wake, trail or flagellum. It is no part of the object's box."""
    along = np.linspace(0.1, 1, 8)[:, None]
    points = start + along * length + 0.1 * np.sin(6 * along + 2 * time) * length[::-1] * (1, -1)
    left, top = corner = (points.min(axis=0) - 2).clip(0).astype(int)
    right, bottom = (points.max(axis=0) + 3).clip(0).astype(int)
    if (patch := image[top:bottom, left:right]).size:
        line = ((points - corner) * 16).astype(np.int32)
        inked = cv2.polylines(patch.copy(), [line], False, (0, 0, 0), 1, cv2.LINE_AA, 4)
        patch[:] = cv2.addWeighted(patch, 0.92, inked, 0.08, 0)
