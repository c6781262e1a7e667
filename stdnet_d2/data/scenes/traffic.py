"""A road or a car park from above. Standing vehicles are known by their look and their rows."""

import math

import numpy as np

from .chance import Chance
from .grounds import SQUARE, fill, turned
from .objects import Style, Thing

_MOST_VEHICLES = 70  # for each 200 × 200 px


def lay_traffic(chance: Chance, ground: np.ndarray, margin: int) -> list[Thing]:
    """Paint lanes into `ground`, whose view begins `margin` px in, and return their vehicles."""
    size = np.array(ground.shape[1::-1]) - 2 * margin
    style = Style(chance, "vehicle")
    style.side, style.variety, style.heading = chance.magnitude(9, 32), 1.12, None
    bearing, abreast = chance.angle(), chance.happens(0.25)  # parked side by side
    turn, middle = turned(bearing), chance.uniform(0.25, 0.75, 2) * size
    pitch = style.side * (chance.between(1.1, 1.9) if abreast else chance.between(0.55, 0.9))
    lanes, length = int(chance.integers(2, 9)), float(np.hypot(*size))

    def band(across: float, width: float, colour: np.ndarray, dash: float = 0) -> None:
        mark = SQUARE * (dash or 2 * length, width)
        for along in np.arange(-length, length, 2.5 * dash) if dash else [0.0]:
            outline = (mark + np.array([along, across])) @ turn + middle + margin
            fill(ground, outline, colour.clip(0, 255).tolist())

    before, asphalt = ground.copy(), chance.between(45, 175) + chance.normal(0, 5, 3)
    band(0, pitch * (lanes + chance.between(0.3, 3)), asphalt + chance.normal(20, 30))
    band(0, pitch * (lanes + 0.2), asphalt)
    paint, thickness = asphalt + chance.between(20, 120), style.side * chance.between(0.01, 0.06)
    for lane in range(1, lanes * chance.happens(0.75)):
        dash = style.side * chance.between(0.15, 0.9) * chance.happens(0.7)
        band((lane - lanes / 2) * pitch, thickness, paint, dash)
    ground[:] = ground + chance.between(0, 0.25) * (before.astype(np.float32) - ground)  # stains

    vehicles = []
    for lane in range(lanes):
        standing = abreast or chance.happens(0.55)
        speed = 0.0 if standing else style.speed * chance.magnitude(0.5, 2)
        full = chance.between(0.2, 0.95) if standing else chance.between(0.05, 0.5)
        heading = bearing + abreast * math.pi / 2 + chance.one_of([0, math.pi])
        step = style.side * (chance.between(0.55, 0.7) if abreast else chance.between(1.15, 1.5))
        for along in np.arange(-length / 2, length / 2, step):
            offset = along, (lane + 0.5 - lanes / 2) * pitch
            place = (offset + chance.normal(0, 0.03 * style.side, 2)) @ turn + middle
            if chance.happens(full) and (place > -10).all() and (place < size + 10).all():
                vehicles.append(vehicle := Thing(chance, style, place, asphalt))
                vehicle.heading, vehicle.speed = heading + chance.normal(0, 0.03), speed
                vehicle.turning, vehicle.moving = 1e-4, (-math.inf, math.inf)
    return vehicles[: math.ceil(_MOST_VEHICLES * size.prod() / 200**2)]
