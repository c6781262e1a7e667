"""The upright box around each kind of shape that labelling tools draw."""

import math
from collections.abc import Sequence

POINT_SIDE = 8  # px: the box that a labelled point becomes

Point = Sequence[float]


def around_point(x: float, y: float) -> list[float]:
    return [x - POINT_SIDE / 2, y - POINT_SIDE / 2, POINT_SIDE, POINT_SIDE]


def around_points(points: Sequence[Point]) -> list[float]:
    if not points:
        raise ValueError("the shape has no points")
    xs, ys = zip(*points, strict=True)
    return around_box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys))


def around_box(
    left: float, top: float, width: float, height: float, degrees: float = 0
) -> list[float]:
    """A box that is turned about its centre."""
    if min(width, height) < 0:
        raise ValueError("the box has a negative width or height")
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    across, down = width * cos + height * sin, width * sin + height * cos
    # Rounding undoes a subtraction's error, which would push a 16 × 16 box out of its size bin.
    box = (left - (across - width) / 2, top - (down - height) / 2, across, down)
    return [round(value, 9) for value in box]


def around_ellipse(
    x: float, y: float, radius_x: float, radius_y: float, degrees: float
) -> list[float]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across = math.hypot(radius_x * cos, radius_y * sin)
    down = math.hypot(radius_x * sin, radius_y * cos)
    return around_box(x - across, y - down, 2 * across, 2 * down)
