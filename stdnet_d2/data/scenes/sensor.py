"""What a camera does to a picture: blur, exposure, noise, burnt-in text and compression."""

from functools import cache

import cv2
import numpy as np

from .chance import Chance
from .grounds import random_text

_PALETTES = cv2.COLORMAP_JET, cv2.COLORMAP_INFERNO, cv2.COLORMAP_HOT, cv2.COLORMAP_RAINBOW


@cache
def _white_noise(size: tuple[int, int]) -> np.ndarray:
    """Windows on one table are far quicker than new noise for each frame."""
    return np.random.default_rng(0).standard_normal((size[1] + 256, size[0] + 256), np.float32)


class Sensor:
    def __init__(self, chance: Chance, size: tuple[int, int], overlays: bool = True) -> None:
        self.chance, self.size = chance, size
        self.grey = chance.happens(0.4)
        self.palette = chance.one_of(_PALETTES) if self.grey and chance.happens(0.12) else None
        self.blur = chance.magnitude(0.4, 1.3) if chance.happens(0.5) else 0
        self.refocus = chance.one_of([0, 0, 0.1, 0.3])
        self.sharpening = chance.between(0.3, 1.5) if chance.happens(0.2) else 0
        self.noise = chance.magnitude(0.3, 5) if chance.happens(0.75) else chance.between(3, 12)
        self.contrast = chance.between(0.15, 0.7) if chance.happens(0.2) else 1.0  # haze, or night
        self.speckled = chance.happens(0.15)  # noise that grows with brightness
        self.grain = np.array([1, 1]) if chance.happens(0.55) else chance.uniform(1, 4, 2)
        # Denoisers, codecs and radars make noise last for several frames.
        self.lasting = chance.magnitude(1.5, 12) if chance.happens(0.25) else 0
        self._lasting_noise: dict[int, np.ndarray] = {}
        self.fixed = self._fixed_pattern() if chance.happens(0.4) else None
        self.gain_drift, self.gain = (
            chance.one_of([0, 0, 0.02, 0.12]),
            chance.wave(chance.magnitude(3, 200)),
        )
        self.light = None
        if chance.happens(0.2):  # passing shadows
            self.light = chance.field(size, chance.magnitude(35, 150), 2) * chance.magnitude(2, 20)
            self.drift = chance.wave(chance.magnitude(20, 300))
        self.overlay = _Overlay(chance, size) if overlays and chance.happens(0.2) else None
        self.quality = int(chance.between(20, 95)) if chance.happens(0.5) else 0

    @property
    def floor(self) -> float:
        """About the least evidence at which an object can be told from the noise."""
        coding = (100 - self.quality) / 25 if self.quality else 0
        return (
            3.5
            / self.contrast
            * float(np.hypot(self.noise * np.sqrt(self.grain.prod()), 1 + coding))
            * (1 + self.blur)
        )

    def __call__(self, image: np.ndarray, time: float) -> np.ndarray:
        if self.grey:
            image = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if blur := self.blur + self.refocus * abs(self.chance.normal()) * 2:
            image = cv2.GaussianBlur(image, (0, 0), blur)
        if self.sharpening:
            soft = cv2.GaussianBlur(image, (0, 0), 1.5)
            image = cv2.addWeighted(image, 1 + self.sharpening, soft, -self.sharpening, 0)
        added = self.noise * (self._noise_at(time) if self.lasting else self._noise())
        if self.speckled:
            added *= (image if self.grey else image[..., 1]) / np.float32(128)
        if self.fixed is not None:
            added += self.fixed
        if self.light is not None:
            added += cv2.transform(self.light, self.drift(time)[None])
        added = added if self.grey else cv2.merge([added] * 3)
        gain = self.contrast * (1 + self.gain_drift * self.gain(time)[0])
        image = cv2.addWeighted(image, gain, added, 1, 0, dtype=cv2.CV_8U)
        if self.palette is not None:
            image = cv2.applyColorMap(image, self.palette)
        if self.overlay:
            self.overlay.paint(image, time)
        if self.quality:
            coded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, self.quality))[1]
            return np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
        return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)

    def _noise(self) -> np.ndarray:
        (left, top), (width, height) = (
            self.chance.integers(256, size=2),
            (self.size / self.grain).astype(int),
        )
        window = _white_noise(self.size)[top : top + height, left : left + width]
        return cv2.resize(window, self.size, interpolation=cv2.INTER_CUBIC)

    def _noise_at(self, time: float) -> np.ndarray:
        first, share = divmod(time / self.lasting, 1)
        for key in {int(first), int(first) + 1} - self._lasting_noise.keys():
            self._lasting_noise[key] = self._noise()
        before, after = self._lasting_noise[int(first)], self._lasting_noise[int(first) + 1]
        if len(self._lasting_noise) > 16:  # a long clip would fill the memory
            self._lasting_noise = {int(first): before, int(first) + 1: after}
        return cv2.addWeighted(before, (1 - share) ** 0.5, after, share**0.5, 0)

    def _fixed_pattern(self) -> np.ndarray:
        """Uneven pixels and columns, dark corners, and pixels that are stuck."""
        chance, (width, height) = self.chance, self.size
        pattern = self._noise() * chance.magnitude(0.3, 3)
        pattern += chance.standard_normal(width, np.float32) * chance.magnitude(0.1, 2.5)
        pattern += chance.field(self.size, 200) * chance.magnitude(1, 15)
        for _ in range(chance.one_of([0, 0, 2, 6])):
            pattern[chance.integers(height), chance.integers(width)] += chance.normal(0, 60)
        return pattern


class _Overlay:
    """Captions, a running clock and a crosshair."""

    def __init__(self, chance: Chance, size: tuple[int, int]) -> None:
        self.colour = (
            [chance.one_of([0, 255, 255])] * 3
            if chance.happens(0.7)
            else chance.uniform(0, 255, 3).tolist()
        )
        self.font, self.scale = int(chance.integers(4)), chance.magnitude(0.3, 0.9)
        self.pen = 1 + chance.happens(0.3)
        self.lines = [
            (
                random_text(chance, 12),
                (chance.random(2) * size - (40, 0)).astype(int).tolist(),
                chance.one_of([0, 0.03, 0.2, 1, 33]),
            )
            for _ in range(chance.integers(1, 4))
        ]
        self.start = chance.between(1e5, 9e5)
        self.cross = (chance.random(2) * size).astype(int).tolist() if chance.happens(0.5) else None
        self.marker = (
            chance.one_of([cv2.MARKER_CROSS, cv2.MARKER_CROSS, cv2.MARKER_SQUARE]),
            int(chance.magnitude(10, 80)),
        )

    def paint(self, image: np.ndarray, time: float) -> None:
        for text, place, rate in self.lines:
            count = f"{self.start + rate * time:06.0f}"
            text = f"{text[:3]} {count[:2]}:{count[2:4]}:{count[4:]}" if rate else text
            cv2.putText(
                image, text, place, self.font, self.scale, self.colour, self.pen, cv2.LINE_AA
            )
        if self.cross:
            cv2.drawMarker(image, self.cross, self.colour, *self.marker, self.pen)
