"""From raw thermal values, which fill a narrow band of their 16 bits, to 8-bit frames.

Models compare frames, so a value should keep its grey level from one frame to the next. All frames
therefore share the first one's window, and leave it only as far as the scene does. The result
depends on the frame and on the video's first, never on which others were read.
"""

from typing import NamedTuple

import numpy as np

_LEAST_SPREAD = 32  # counts; in an empty sky, a narrower window would only magnify sensor noise
_DRIFT = 0.5  # spreads that the scene may warm or cool before the window follows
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
    x = np.subtract(raw, centre, dtype=np.float32) / np.float32(spread)
    if raw.dtype.kind == "f":
        x = np.nan_to_num(x).clip(-1e6, 1e6)
    # An S-curve, where clipping would hide whatever crosses hot ground or cold sky.
    return (128 + 127.49 * x / np.sqrt(1 + x * x)).astype(np.uint8)
