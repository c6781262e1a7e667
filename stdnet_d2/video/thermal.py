"""From raw thermal values, which fill a narrow band of their 16 bits, to 8-bit frames.

Models compare frames, so a value should keep its grey level from one frame to the next. All frames
therefore share the first one's window, and leave it only as far as the scene does. The result
depends on the frame and on the video's first, never on which others were read.
"""

from typing import NamedTuple

import numpy as np

# Near what a thermal camera's own 8-bit output gives, with room above for warm objects.
_CENTRE_LEVEL, _LEVELS_A_SPREAD = 96, 24
_LEAST_SPREAD = 128  # counts; in an empty sky, a narrower window would only magnify sensor noise
_DRIFT = 1.0  # spreads that the scene may warm or cool before the window follows
_ZOOM = 2.0  # the same for its contrast, as a factor


class Window(NamedTuple):
    centre: float
    spread: float


def window_of(raw: np.ndarray) -> Window:
    """Median and interquartile range, which hot pixels and small hot objects hardly move."""
    step = max(min(raw.shape[:2]) // 64, 1)
    low, centre, high = np.quantile(np.nan_to_num(raw[::step, ::step]), (0.25, 0.5, 0.75)).tolist()
    least = _LEAST_SPREAD if raw.dtype.kind in "iu" else 0  # floats come in any unit
    return Window(centre, max(high - low, least) or 1)


def as_8_bit(raw: np.ndarray, first: Window) -> np.ndarray:
    own = window_of(raw)
    spread = min(max(first.spread, own.spread / _ZOOM), own.spread * _ZOOM)
    centre = min(max(first.centre, own.centre - _DRIFT * spread), own.centre + _DRIFT * spread)
    levels = np.subtract(raw, centre, dtype=np.float32) * np.float32(_LEVELS_A_SPREAD / spread)
    if raw.dtype.kind == "f":
        levels = np.nan_to_num(levels).clip(-1e6, 1e6)
    # An S-curve, where clipping would hide whatever crosses hot ground or cold sky.
    room = np.where(levels > 0, np.float32(255 - _CENTRE_LEVEL), np.float32(_CENTRE_LEVEL))
    return (_CENTRE_LEVEL + 0.5 + levels / np.sqrt(1 + (levels / room) ** 2)).astype(np.uint8)
