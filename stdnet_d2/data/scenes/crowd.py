"""All the small objects of a scene, and their labels."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from .chance import Chance
from .objects import Style, Thing
from .painting import draw

_KINDS = ("glow", "glow", "lump", "lump", "vehicle", "vehicle", "walker", "walker", "bird", "craft")
_MARGIN = 40  # px around the view; an object that leaves it comes back on the other side


class Sighting(NamedTuple):
    box: tuple[float, ...]  # x1, y1, x2, y2; it may overhang the frame
    track: int
    score: float  # what a detector should give it
    evidence: float  # the root of the summed squares of the grey levels that it changed


class Crowd:
    """From one to dozens of objects over `ground`, a BGR image of the view at time 0."""

    def __init__(self, chance: Chance, ground: np.ndarray, most: float = 36) -> None:
        """`most` is about their greatest number for each 200 × 200 px, but in a swarm."""
        self.size = size = np.array(ground.shape[1::-1])
        self.exposure = chance.one_of([0.02, 0.1, 0.3, 0.5, 0.8])  # in frames
        self.objects: list[Thing] = []
        swarm = chance.happens(0.15)  # a flock, or cells under a microscope: many, and all alike
        kinds = 1 if swarm else int(chance.integers(1, 4))
        for _ in range(kinds):
            style = Style(chance, chance.one_of(_KINDS))
            if swarm:
                style.polarity, style.variety = style.polarity or chance.sign(), 1.1
            density = most * chance.between(0.6, 2) if swarm else chance.magnitude(2, most)
            density = min(density, 6000 / style.side**2) / kinds
            for _ in range(math.ceil(density * size.prod() / 200**2)):
                place = chance.uniform(-0.05, 1.05, 2) * size
                column, row = place.clip(0, size - 1).astype(int)
                self.objects += self._group(chance, style, place, ground[row, column])

    @staticmethod
    def _group(chance: Chance, style: Style, place: np.ndarray, ground: np.ndarray) -> list[Thing]:
        """One object, or a few that travel or are parked side by side."""
        group = [first := Thing(chance, style, place, ground)]
        axis = int(chance.happens(0.5))
        towards = (first.heading if style.upright is None else style.upright) + axis * math.pi / 2
        step = np.array([math.cos(towards), math.sin(towards)])
        parked = first.shape.kind == "vehicle" and not first.speed
        while len(group) < 8 and chance.happens(0.65 if parked else 0.13):
            place = place + step * (first.sides[axis] * chance.between(1.15, 1.6) + 1.5)
            group.append(other := Thing(chance, style, place, ground))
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
            evidence = draw(image, thing, time, centre, angle, blur)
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
    ) -> Iterator[tuple[int, Thing, int, np.ndarray, float]]:
        states = np.array([thing.state(time) for thing in self.objects])
        places = cv2.perspectiveTransform(states[None, :, :2].copy(), view)[0]
        laps, places = np.divmod(places + _MARGIN, self.size + 2 * _MARGIN)
        places -= _MARGIN
        outside = np.maximum(-places, places - self.size).max(axis=1)
        for number, thing in enumerate(self.objects):
            if outside[number] < thing.style.side:
                lap = int(laps[number, 0] % 64 * 64 + laps[number, 1] % 64)
                yield number, thing, lap, places[number], states[number, 2]
