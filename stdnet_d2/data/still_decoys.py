"""Teaching a video model that a motionless look-alike, such as a small cloud, is no object."""

from collections import deque

import numpy as np

from .crops import Sample

_BANK = 256  # objects kept to copy from
_MAX_SIDE = 32


class StillDecoys:
    """Adds an unlabelled copy of an earlier object, the same in every frame, to some samples."""

    def __init__(self, fraction: float) -> None:
        self.fraction = fraction
        self._bank: deque[np.ndarray] = deque(maxlen=_BANK)

    def add_to(self, sample: Sample, rng: np.random.Generator) -> None:
        if len(sample.boxes):
            self._remember(sample.images[0], sample.boxes[rng.integers(len(sample.boxes))])
        # With no other frame to compare, stillness cannot be seen.
        if not self._bank or not any(sample.distances) or rng.random() >= self.fraction:
            return
        decoy = self._bank[rng.integers(len(self._bank))]
        size, room = np.array(decoy.shape[1::-1]), np.array(sample.images[0].shape[1::-1])
        if (size > room).any():
            return
        low = rng.integers(room - size + 1)
        high, taken = low + size, np.vstack([sample.boxes, sample.ignored])
        if not ((taken[:, :2] < high) & (taken[:, 2:] > low)).all(axis=1).any():
            for image in sample.images:
                patch = image[low[1] : high[1], low[0] : high[0]]
                patch[:] = (patch + decoy).clip(0, 255)

    def _remember(self, image: np.ndarray, box: np.ndarray) -> None:
        """Keep the object's difference from its surroundings, faded out so that it has no seam."""
        left, top, right, bottom = box.round().astype(int)
        patch = image[top:bottom, left:right].astype(np.float32)
        if 3 <= min(patch.shape[:2]) <= max(patch.shape[:2]) <= _MAX_SIDE:
            surroundings = np.median(np.vstack([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), 0)
            fade = np.outer(*(np.minimum(2 * np.hanning(side), 1) for side in patch.shape[:2]))
            self._bank.append(((patch - surroundings) * fade[..., None]).round().astype(np.int16))
