"""What lies behind the objects: skies, fields, rubble, streets and real photos."""

import math
import string
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .chance import Chance

Size = tuple[int, int]
_LETTERS = string.ascii_uppercase + string.digits * 3 + string.ascii_lowercase + " .:.:-/%"


class Photo(NamedTuple):
    image: np.ndarray  # BGR
    boxes: np.ndarray  # (G, 4) x1, y1, x2, y2 of the objects that are in it


def make_ground(chance: Chance, size: Size, photos: Sequence[Photo] = ()) -> Photo:
    if photos and chance.happens(0.3):
        return _part_of(chance, chance.one_of(photos), size)
    tint = chance.one_of([0, 0.15, 0.4, 1])  # how colourful it is
    image = _texture(chance, size, tint)
    if chance.happens(0.4):  # a horizon, a shore or the edge of a wood
        edge = chance.field(size, 120) + chance.magnitude(0.01, 0.4) * chance.field(size, 7)
        cv2.copyTo(_texture(chance, size, tint), (edge > 0).astype(np.uint8), image)
    contrast = chance.magnitude(8, 90)
    for add, probability in (
        (_rubble, 0.55),
        (_street, 0.3),
        (_grid, 0.2),
        (_signs, 0.2),
        (_specks, 0.3),
    ):
        if chance.happens(probability):
            add(image, _Palette(chance, image, contrast * chance.magnitude(0.6, 1.6), tint))
    return Photo(cv2.GaussianBlur(image, (0, 0), chance.between(0.35, 0.8)), np.zeros((0, 4)))


def random_text(chance: Chance, most: int) -> str:
    return "".join(chance.one_of(_LETTERS) for _ in range(chance.integers(2, most)))


def _part_of(chance: Chance, photo: Photo, size: Size) -> Photo:
    own = np.array(photo.image.shape[1::-1])
    zoom = max(chance.magnitude(0.7, 2), *(size / own))
    window = np.minimum(np.divide(size, zoom).astype(int), own)
    left, top = corner = chance.integers(own - window + 1)
    part = photo.image[top : top + window[1], left : left + window[0]]
    image = cv2.resize(part, size, interpolation=cv2.INTER_CUBIC)
    boxes = (photo.boxes - np.tile(corner, 2)) * np.tile(size / window, 2)
    if chance.happens(0.4):  # a grey photo gains colours
        levels = np.arange(256)[:, None] + 25 * chance.field((3, 256), 60) * chance.normal(0, 1, 3)
        image = cv2.LUT(image, levels.clip(0, 255).astype(np.uint8)[:, None])
    return Photo(image, boxes)


def _texture(chance: Chance, size: Size, tint: float) -> np.ndarray:
    """Noise of many scales: from a clear sky to gravel."""
    strength, roughness = chance.magnitude(2, 35), chance.between(0.35, 1.0)
    stretch = chance.one_of([1, 1, 1, 2, 4])
    drawn = size[0] // stretch, size[1]
    grey = sum(
        strength * roughness**octave * chance.field(drawn, cell)
        for octave, cell in enumerate((90, 35, 14, 6, 2.5))
    )
    if chance.happens(0.25):  # clouds and patches, with edges
        grey = grey + strength * np.tanh(grey * (4 / strength))
    mean = chance.between(30, 220) + chance.normal(0, 35 * tint, 3)
    slope = 1 + chance.normal(0, 0.3 * tint, 3)
    image = cv2.transform(cv2.resize(np.asarray(grey, np.float32), size), np.c_[slope, mean])
    if tint:
        image += 8 * tint * chance.field(size, chance.magnitude(10, 80), 3)
    return image.clip(0, 255).astype(np.uint8)


class _Palette:
    def __init__(self, chance: Chance, image: np.ndarray, contrast: float, tint: float) -> None:
        self.chance, self.size = chance, np.array(image.shape[1::-1])
        self._mean, self._contrast, self._tint = np.array(cv2.mean(image)[:3]), contrast, tint

    def colours(self, count: int) -> list[list[float]]:
        shifts = self.chance.normal(0, 1, (count, 1)) + self.chance.normal(
            0, 0.5 * self._tint, (count, 3)
        )
        return (self._mean + self._contrast * shifts).clip(0, 255).tolist()

    def places(self, count: int) -> np.ndarray:
        return self.chance.random((count, 2)) * self.size

    def count(self, low: float, high: float) -> int:
        """For each 200 × 200 px."""
        return math.ceil(self.chance.magnitude(low, high) * self.size.prod() / 200**2)


def fill(image: np.ndarray, outline: np.ndarray, colour: Sequence[float]) -> None:
    cv2.fillConvexPoly(image, (outline * 16).astype(np.int32), colour, cv2.LINE_AA, 4)


SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
_TURNS = np.linspace(0, math.tau, 12, endpoint=False)
_CIRCLE = np.c_[np.cos(_TURNS), np.sin(_TURNS)] / 2


def turned(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def _rubble(image: np.ndarray, palette: _Palette) -> None:
    """Overlapping shapes of all sizes, which is what most real scenes look like."""
    chance, count = palette.chance, palette.count(4, 120)
    least, angular = chance.magnitude(4, 20), chance.random()
    bearing = chance.angle() if chance.happens(0.5) else None
    sides = np.sort(least / chance.uniform(0.03, 1, count) ** 0.9)[::-1]
    for side, place, colour in zip(
        sides, palette.places(count), palette.colours(count), strict=True
    ):
        outline = (SQUARE if chance.happens(angular) else _CIRCLE) * side
        outline = outline * (
            (1, chance.between(0.3, 1)) if chance.happens(0.8) else (4, 1.5 / side)
        )
        turn = chance.angle() if bearing is None else bearing + chance.one_of([0, math.pi / 2])
        fill(image, outline @ turned(turn) + place, colour)


def _street(image: np.ndarray, palette: _Palette) -> None:
    """Bands with solid and dashed markings."""
    chance, length = palette.chance, 2.0 * palette.size.max()
    for place in palette.places(palette.count(0.5, 2)):
        turn, width = turned(chance.angle()), chance.magnitude(12, 90)
        surface, paint = palette.colours(2)
        paint = [chance.between(170, 255)] * 3 if chance.happens(0.6) else paint
        fill(image, (SQUARE * (length, width)) @ turn + place, surface)
        thickness, dash = chance.between(0.3, 2.5), chance.magnitude(4, 24)
        for across in np.linspace(-width / 2, width / 2, chance.integers(2, 6)):
            dashed = chance.happens(0.5)
            mark = SQUARE * (dash if dashed else length, thickness)
            for along in np.arange(-length / 3, length / 3, 2.2 * dash) if dashed else [0]:
                fill(image, (mark + np.array([along, across])) @ turn + place, paint)


def _grid(image: np.ndarray, palette: _Palette) -> None:
    """Windows, tiles, seats or crossings."""
    chance = palette.chance
    for place in palette.places(palette.count(0.5, 2)):
        turn, pitch = turned(chance.angle()), chance.magnitude(5, 24) * chance.uniform(0.7, 1.4, 2)
        cell = chance.one_of([SQUARE, SQUARE, _CIRCLE]) * pitch * chance.uniform(0.3, 0.85, 2)
        columns, rows = chance.integers(3, 12), chance.integers(1, 6)
        colours = palette.colours(chance.one_of([1, 1, 4]))
        for index in np.ndindex(columns, rows):
            fill(image, (cell + pitch * index) @ turn + place, chance.one_of(colours))


def _signs(image: np.ndarray, palette: _Palette) -> None:
    chance, count = palette.chance, palette.count(1, 6)
    for place, colour in zip(
        palette.places(count).astype(int), palette.colours(count), strict=True
    ):
        colour = [255 * chance.happens(0.7)] * 3 if chance.happens(0.5) else colour
        scale, font = chance.magnitude(0.25, 1.4), int(chance.integers(5))
        pen = max(round(scale * chance.between(1, 3)), 1)
        cv2.putText(
            image, random_text(chance, 10), place.tolist(), font, scale, colour, pen, cv2.LINE_AA
        )


def _specks(image: np.ndarray, palette: _Palette) -> None:
    """Stones, stars, dust and bushes: much like objects, but they never move."""
    chance, count = palette.chance, palette.count(3, 60)
    side = chance.magnitude(1, 9)
    for place, colour in zip(palette.places(count), palette.colours(count), strict=True):
        fill(image, _CIRCLE * side * chance.uniform(0.5, 1.6, 2) + place, colour)
