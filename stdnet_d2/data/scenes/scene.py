"""One scene, which can be filmed at any time, in any order."""

from collections.abc import Sequence

import cv2
import numpy as np

from .chance import Chance
from .clutter import Glints, LargeFigure, LargeSlab, Unrest
from .crowd import Crowd, Sighting
from .grounds import Photo, make_ground
from .objects import STANDING_SCORE
from .sensor import Sensor
from .traffic import lay_traffic

_MARGIN = 24  # px of ground around the first view; further out it is mirrored


class Scene:
    """`size` is (width, height). Time counts frames. `photos` may serve as its ground."""

    def __init__(
        self,
        chance: Chance,
        size: tuple[int, int],
        photos: Sequence[Photo] = (),
        empty: bool = False,
    ) -> None:
        self.size, sides = size, np.array(size)
        self.ground = make_ground(chance, (size[0] + 2 * _MARGIN, size[1] + 2 * _MARGIN), photos)
        first_view = self.ground.image[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        busy = not empty and not len(self.ground.boxes) and chance.happens(0.13)
        vehicles = lay_traffic(chance, self.ground.image, _MARGIN) if busy else []
        self.crowd = None if empty else Crowd(chance, first_view, 3 if busy else 36)
        if self.crowd:
            self.crowd.objects += vehicles
        self.unrest, self.sensor = Unrest(chance, size), Sensor(chance, size)
        self.clutter: list[Glints | LargeFigure | LargeSlab] = []
        if chance.happens(0.07):
            self.clutter.append(Glints(chance, sides))
        if chance.happens(0.07):
            self.clutter.append(LargeSlab(chance, make_ground(chance, size).image))
        if chance.happens(0.25):
            self.clutter += [LargeFigure(chance, sides) for _ in range(chance.integers(1, 3))]

        self.moves = chance.happens(0.55)
        self._pan = chance.normal(0, chance.magnitude(0.05, 5), 2)
        self._shake, self._shaking = chance.wave(chance.magnitude(3, 50)), chance.magnitude(0.2, 6)
        self._roll, self._rolling = (
            chance.wave(chance.magnitude(40, 300)),
            chance.one_of([0, 0.005, 0.04]),
        )

    def view(self, time: float) -> np.ndarray:
        """(3, 3) from the pixels of time 0 to those of `time`."""
        view = np.eye(3)
        if self.moves:
            turn, zoom = self._rolling * self._roll(time)
            middle = self.size[0] / 2, self.size[1] / 2
            view[:2] = cv2.getRotationMatrix2D(middle, np.degrees(turn), 1 + zoom / 2)
            view[:2, 2] += self._pan * time + self._shaking * self._shake(time)
        return view

    def film(
        self, time: float, span: tuple[float, float] | None = None
    ) -> tuple[np.ndarray, list[Sighting]]:
        """The BGR frame. With `span`, the first and last time that a detector sees, its labels."""
        view = self.view(time)
        image = self._ground_at(time, view)
        for thing in self.clutter:
            thing.paint(image, time, view)
        sightings = self.crowd.paint(image, time, view, span) if self.crowd else []
        if span and len(self.ground.boxes):
            corners = cv2.transform((self.ground.boxes - _MARGIN).reshape(-1, 2, 2), view[:2])
            sightings += [
                Sighting(tuple(box), -1, STANDING_SCORE, 0 if self.clutter else np.inf)
                for box in corners.reshape(-1, 4).tolist()
            ]
        return self.sensor(image, time), sightings

    def _ground_at(self, time: float, view: np.ndarray) -> np.ndarray:
        to_ground = np.linalg.inv(view)[:2]
        to_ground[:, 2] += _MARGIN
        ground, border = self.ground.image, cv2.BORDER_REFLECT
        strayed = self.unrest(time, view[:2, 2])
        if strayed is None:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(ground, to_ground, self.size, flags=flags, borderMode=border)
        pixels = cv2.merge(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in self.size)))
        sources = cv2.transform(pixels, to_ground) + strayed
        return cv2.remap(ground, sources, None, cv2.INTER_LINEAR, borderMode=border)  # type: ignore[call-overload]
