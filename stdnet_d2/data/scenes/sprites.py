"""The shapes of small objects. Each points along x, and is drawn in three tones."""

from collections.abc import Callable

import cv2
import numpy as np

from .chance import Chance

_SIDE = 64  # px of the canvas
_BODY, _TRIM, _DETAIL = (255, 0, 0), (0, 255, 0), (0, 0, 255)
_X, _Y = np.meshgrid(*[np.linspace(-1, 1, _SIDE, dtype=np.float32)] * 2)

Tone = tuple[int, int, int]


class Shape:
    """`poses` are (h, w, 3) shares of each tone, which an object cycles through."""

    def __init__(self, chance: Chance, kind: str) -> None:
        self.kind, seed = kind, int(chance.integers(2**32))
        phases = (-1.0, 0.0, 1.0, 0.0) if kind in ("walker", "bird") else (0.0,)
        drawn = {}
        for phase in dict.fromkeys(phases):
            canvas = np.zeros((_SIDE, _SIDE, 3), np.uint8)
            _DRAWERS[kind](canvas, Chance(seed), phase)
            drawn[phase] = canvas
        cover = np.maximum.reduce(
            [pose[..., 0] | pose[..., 1] | pose[..., 2] for pose in drawn.values()]
        )
        left, top, width, height = cv2.boundingRect((cover > 12).astype(np.uint8))
        self.poses = [drawn[phase][top : top + height, left : left + width] for phase in phases]
        self.extent = np.array([width, height]) / max(width, height)


def _at(x: float, y: float) -> tuple[int, int]:
    return round((x + 1) * _SIDE / 2), round((y + 1) * _SIDE / 2)


def _oval(canvas: np.ndarray, x: float, y: float, rx: float, ry: float, tone: Tone) -> None:
    axes = max(round(rx * _SIDE / 2), 1), max(round(ry * _SIDE / 2), 1)
    cv2.ellipse(canvas, _at(x, y), axes, 0, 0, 360, tone, cv2.FILLED)


def _bar(canvas: np.ndarray, ends: tuple[float, ...], width: float, tone: Tone) -> None:
    cv2.line(canvas, _at(*ends[:2]), _at(*ends[2:]), tone, max(round(width * _SIDE / 2), 1))


def _glow(canvas: np.ndarray, chance: Chance, _: float) -> None:
    """Out of focus, or smaller than the lens resolves; some have a halo."""
    radius = np.hypot(_X, _Y / chance.between(0.55, 1))
    core = np.exp(-((radius / 0.6) ** chance.between(2, 4)))
    canvas[..., 0] = 255 * core
    if chance.happens(0.3):
        canvas[..., 2] = 120 * (1 - core) * np.exp(-(((radius - 0.75) / 0.18) ** 2))


def _lump(canvas: np.ndarray, chance: Chance, _: float) -> None:
    flat = chance.between(0.35, 1)
    if chance.happens(0.5):
        _oval(canvas, 0, 0, 0.95, 0.95 * flat, _BODY)
    else:
        turns = np.linspace(0, 2 * np.pi, int(chance.integers(3, 10)), endpoint=False)
        reach = chance.uniform(0.45, 1, len(turns))
        points = [
            _at(r * np.cos(a), flat * r * np.sin(a)) for r, a in zip(reach, turns, strict=True)
        ]
        cv2.fillPoly(canvas, [np.array(points)], _BODY)
    for _ in range(chance.integers(4)):
        x, y, rx, ry = *chance.uniform(-0.5, 0.5, 2), *chance.uniform(0.15, 0.45, 2)
        _oval(canvas, x, y * flat, rx, ry * flat, chance.one_of([_TRIM, _DETAIL]))


def _vehicle(canvas: np.ndarray, chance: Chance, _: float) -> None:
    half = chance.between(0.36, 0.5) if chance.happens(0.85) else chance.between(0.22, 0.3)
    cv2.rectangle(canvas, _at(-0.8, -half), _at(0.8, half), _BODY, cv2.FILLED)
    for end in (-0.78, 0.78):
        _oval(canvas, end, 0, 0.18, half, _BODY)
    front, back = chance.between(0.35, 0.6), chance.between(-0.8, -0.5)
    cv2.rectangle(canvas, _at(back, -0.85 * half), _at(front, 0.85 * half), _DETAIL, cv2.FILLED)
    roof = _at(back + chance.between(0.1, 0.25), -0.7 * half), _at(front - 0.35, 0.7 * half)
    cv2.rectangle(canvas, *roof, _BODY if chance.happens(0.8) else _TRIM, cv2.FILLED)


def _walker(canvas: np.ndarray, chance: Chance, phase: float) -> None:
    """Its head is at the right."""
    stout, stride = chance.between(0.2, 0.45), chance.between(0.1, 0.35) * phase
    for side in (-1, 1):
        _bar(canvas, (0, side * stout / 3, -0.85, side * (stride + 0.08)), 0.7 * stout, _TRIM)
        _bar(canvas, (0.5, side * stout * 0.7, 0, side * (stout - stride / 2)), 0.12, _BODY)
    _oval(canvas, 0.25, 0, 0.45, stout, _BODY)
    _oval(canvas, 0.78, 0, 0.17, 0.16, chance.one_of([_TRIM, _DETAIL]))


def _bird(canvas: np.ndarray, chance: Chance, phase: float) -> None:
    lift, width = chance.between(0.2, 0.55) * phase + 0.1, chance.between(0.12, 0.35)
    for side in (-1, 1):
        _bar(canvas, (0, 0, lift, side * (0.85 - 0.25 * abs(phase))), width, _BODY)
    _oval(canvas, 0, 0, chance.between(0.25, 0.6), 0.17, chance.one_of([_BODY, _TRIM]))


def _craft(canvas: np.ndarray, chance: Chance, _: float) -> None:
    flat, width = chance.between(0.25, 1), chance.between(0.08, 0.25)
    if chance.happens(0.5):  # with wings
        _oval(canvas, 0, 0, 0.95, width, _BODY)
        for side in (-1, 1):
            _bar(canvas, (0.15, 0, -0.2, side * 0.85 * flat), width, _TRIM)
            _bar(canvas, (-0.75, 0, -0.9, side * 0.35 * flat), width, _BODY)
    else:  # with rotors
        for x, y in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            _bar(canvas, (0, 0, 0.7 * x, 0.6 * y * flat), width, _BODY)
            _oval(canvas, 0.7 * x, 0.6 * y * flat, 0.22, 0.22 * flat, _TRIM)
        _oval(canvas, 0, 0, 0.35, 0.35 * flat + 0.05, _BODY)


_DRAWERS: dict[str, Callable[[np.ndarray, Chance, float], None]] = {
    "glow": _glow,
    "lump": _lump,
    "vehicle": _vehicle,
    "walker": _walker,
    "bird": _bird,
    "craft": _craft,
}
