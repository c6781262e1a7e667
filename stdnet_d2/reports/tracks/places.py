"""Lines that tracks cross and zones that they visit, in a frame's pixels."""

from typing import NamedTuple

import numpy as np

_LEAST_MARGIN = 2.0  # px
_MARGIN = 0.25  # of the box's side


class Line(NamedTuple):
    points: np.ndarray  # (2, 2)

    @property
    def directions(self) -> tuple[str, str]:
        """As they look in the picture, whichever end was given first."""
        return ("left_to_right", "right_to_left") if self._is_upright else ("downward", "upward")

    @property
    def _is_upright(self) -> bool:
        across, down = abs(self.points[1] - self.points[0])
        return bool(down >= across)

    def crossings(self, path: np.ndarray, sides: np.ndarray) -> list[tuple[int, str]]:
        """For each crossing, the first point of `path` (n, 2) past the line, and the direction.

        An object must get clear of the line on both sides, so one that stands on it is not counted.
        """
        along = self.points[1] - self.points[0]
        normal = np.array([along[1], -along[0]]) / np.hypot(*along)
        normal *= np.sign(normal[0 if self._is_upright else 1])
        distance = (path - self.points[0]) @ normal
        clear = np.flatnonzero(abs(distance) > np.maximum(_MARGIN * sides, _LEAST_MARGIN))
        is_past, crossings = distance > 0, []
        for k in np.flatnonzero(is_past[clear[1:]] != is_past[clear[:-1]]):
            start, end = clear[k : k + 2]
            last = start + np.flatnonzero(is_past[start:end] != is_past[end])[-1]
            share = distance[last] / (distance[last] - distance[last + 1])
            point = path[last] + share * (path[last + 1] - path[last])
            if 0 <= (point - self.points[0]) @ along <= along @ along:
                crossings.append((int(last) + 1, self.directions[0 if is_past[end] else 1]))
        return crossings


class Zone(NamedTuple):
    points: np.ndarray  # (k, 2) the corners of a polygon

    def contains(self, path: np.ndarray) -> np.ndarray:
        """For each point. Only left and top edges count as inside, so zones can tile a scene."""
        x, y = path.T
        inside = np.zeros(len(path), bool)
        for (x1, y1), (x2, y2) in zip(self.points, np.roll(self.points, 1, axis=0), strict=True):
            if y1 != y2:
                inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
        return inside
