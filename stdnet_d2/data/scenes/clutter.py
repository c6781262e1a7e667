"""What moves and is no small object: large figures, swaying leaves, parallax, and glints."""

import math

import cv2
import numpy as np

from .chance import Chance


class LargeFigure:
    """A jointed figure. Its hands, feet and patches move just as small objects do."""

    def __init__(self, chance: Chance, size: np.ndarray) -> None:
        self.height = height = chance.magnitude(95, 300)
        self.place, self.lean = chance.uniform(0, 1, 2) * size, chance.angle()
        liveliness = chance.magnitude(0.03, 1.5)
        self.stroll = chance.wave(chance.magnitude(40, 200))
        self.range = height * liveliness * chance.random()
        self.rates = chance.uniform(0.05, 0.35, 11)
        self.phases = chance.uniform(0, math.tau, 11)
        self.swings = liveliness * chance.uniform(0.3, 1, 11) * (0.25, 0.3, *[1] * 9)
        stout = chance.magnitude(0.7, 1.7)
        rest = chance.normal(0, 0.5, 11)
        # Each bone: the bone that it hangs from (-1 is the hip), its angle, length and width.
        self.bones = [(-1, 0.3 * rest[0], 0.3, 0.16 * stout), (0, 0.3 * rest[1], 0.13, 0.1)]
        for side in (-1, 1):
            for parent, angle, length, width in ((0, 2.3, 0.17, 0.045), (-1, 2.8, 0.24, 0.07)):
                count = len(self.bones)
                self.bones.append((parent, side * angle + rest[count], length, width * stout))
                self.bones.append((count, rest[count + 1], length, 0.7 * width * stout))
        if chance.happens(0.5):  # a stick, a racket or a bag
            self.bones.append(
                (3, rest[10], chance.between(0.1, 0.3), chance.magnitude(0.004, 0.04))
            )
        tones = chance.uniform(0, 255, (5, 1)) + chance.normal(
            0, chance.one_of([0, 25, 60]), (5, 3)
        )
        tones = tones.clip(0, 255).tolist()
        self.colours = [chance.one_of(tones[:3]) for _ in self.bones]
        ends = [(bone, 1.0) for bone in (1, 3, 5, 7, 9)]
        marks = [(int(chance.integers(10)), chance.random()) for _ in range(chance.integers(14))]
        self.patches = [
            (
                bone,
                along,
                chance.normal(0, 0.4, 4),
                chance.between(0.25, 1.2 if along == 1 else 0.6),
                chance.one_of(tones),
            )
            for bone, along in ends + marks
        ]

    def paint(self, image: np.ndarray, time: float, view: np.ndarray) -> None:
        hip = (view @ (*(self.place + self.range * self.stroll(time)), 1))[:2]
        bends = self.swings * np.sin(self.phases + self.rates * time)
        joints: list[tuple[np.ndarray, np.ndarray, float]] = []  # each bone's ends and angle
        for (parent, angle, length, width), bend, colour in zip(
            self.bones, bends, self.colours, strict=False
        ):
            _, start, turn = joints[parent] if parent >= 0 else (hip, hip, self.lean)
            turn += angle + bend
            end = start + self.height * length * np.array([math.cos(turn), math.sin(turn)])
            joints.append((start, end, turn))
            _stroke(image, start, end, self.height * width, colour)
        for bone, along, offsets, share, colour in self.patches:
            start, end, _ = joints[bone]
            middle, width = start + along * (end - start), self.height * self.bones[bone][3]
            _stroke(
                image,
                middle + offsets[:2] * width,
                middle + offsets[2:] * width,
                width * share,
                colour,
            )


class LargeSlab:
    """A rigid textured thing that slides by: a lorry, a cloud, or a roof near the camera."""

    def __init__(self, chance: Chance, texture: np.ndarray) -> None:
        self.texture, size = texture, np.array(texture.shape[1::-1])
        sides = chance.magnitude(90, 260), chance.magnitude(30, 160)
        outline = cv2.boxPoints((size / 2, sides, chance.between(0, 180))).astype(np.int32)
        self.mask = cv2.fillConvexPoly(np.zeros(texture.shape[:2], np.uint8), outline, 255)
        self.offset = chance.uniform(-0.6, 0.3, 2) * size
        self.velocity = chance.normal(0, chance.magnitude(0.1, 8), 2)

    def paint(self, image: np.ndarray, time: float, view: np.ndarray) -> None:
        placed = view[:2].copy()
        placed[:, 2] += self.offset + self.velocity * time
        size = image.shape[1::-1]
        cover = cv2.warpAffine(self.mask, placed, size).astype(np.float32) / 255
        moved = cv2.warpAffine(self.texture, placed, size, borderMode=cv2.BORDER_REFLECT)
        image[:] = cv2.blendLinear(moved, image, cover, 1 - cover)


class Unrest:
    """How far each pixel of the ground strays from where the camera alone would put it."""

    def __init__(self, chance: Chance, size: tuple[int, int]) -> None:
        self.depth = self.sway = None
        if chance.happens(0.3):  # what is nearer shifts further
            depth = chance.field(size, chance.magnitude(25, 150))
            depth = np.tanh(6 * (depth - 0.4)).clip(0) if chance.happens(0.5) else depth
            self.depth = depth * chance.magnitude(0.02, 0.25)
        if chance.happens(0.3):  # leaves, water or hot air
            where = (2 * chance.field(size, 70) + chance.between(-1, 2)).clip(0, 1)
            modes = chance.field(size, chance.magnitude(6, 50), 4)
            self.sway = modes * (where * chance.magnitude(0.15, 2))[..., None]
            self.wind = chance.wave(chance.magnitude(4, 60))

    def __call__(self, time: float, travelled: np.ndarray) -> np.ndarray | None:
        """(H, W, 2), given how far the camera has moved since time 0."""
        parts = []
        if self.depth is not None:
            parts.append(cv2.transform(self.depth, 40 * np.tanh(travelled / 40)[:, None]))
        if self.sway is not None:
            a, b = self.wind(time)
            parts.append(cv2.transform(self.sway, np.array([[a, 0, b, 0], [0, a, 0, b]])))
        return sum(parts[1:], parts[0]) if parts else None


class Glints:
    """Specks that brighten and fade but lead nowhere: lamps, reflections, glitter on water."""

    def __init__(self, chance: Chance, size: np.ndarray) -> None:
        self.width, self.strength = chance.magnitude(1, 9), chance.magnitude(8, 120)
        pace, count = chance.magnitude(0.03, 3), chance.magnitude(10, 80) / self.width**0.5
        count = int(count * size.prod() / 200**2) + 1
        self.lengths = chance.normal(0, self.width / 2, 2) * chance.random((count, 1))
        self.steady = chance.between(0.3, 2)
        self.places = chance.uniform(0, 1, (count, 2)) * size
        self.rates, self.phases = (
            pace * chance.uniform(0.3, 1, count),
            chance.uniform(0, math.tau, count),
        )

    def paint(self, image: np.ndarray, time: float, view: np.ndarray) -> None:
        light = np.zeros_like(image)
        levels = self.strength * (self.steady + np.sin(self.phases + self.rates * time)) / 2
        places = self.places @ view[:2, :2].T + view[:2, 2]
        for place, length, level in zip(places, self.lengths, levels.clip(0), strict=True):
            _stroke(light, place - length, place + length, self.width, [level] * 3)
        cv2.add(image, cv2.GaussianBlur(light, (0, 0), 0.3 * self.width), image)


def _stroke(
    image: np.ndarray, start: np.ndarray, end: np.ndarray, width: float, colour: list[float]
) -> None:
    first, last = ((16 * point).astype(int).tolist() for point in (start, end))
    cv2.line(image, first, last, colour, max(round(width), 1), cv2.LINE_AA, 4)
