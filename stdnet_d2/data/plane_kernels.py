"""The arithmetic of planes.py, compiled. Each loop over x is written so that it vectorises."""

import numpy as np

from ..jit import inner, jit

ZERO = 128  # a plane's value where nothing differs
BLOCK = 8  # px: surroundings are the mean of 3×3 such blocks
# From blue, green and red to brightness, redness and blueness: Y, Cr and Cb.
TO_LOOK = np.array(
    [[0.114, 0.587, 0.299], [-0.0813, -0.4187, 0.5], [0.5, -0.3313, -0.1687]], np.float32
)
_HALF_RANGE = np.float32(12)  # the difference, in grey levels, that takes half of a plane's range
_GAIN, _ZERO, _HIGHEST = np.float32(139), np.float32(ZERO), np.float32(127)
# Leave out checks, but reorder no sum: every processor, and cached code, then gives the same bytes.
_FINITE = {"nnan", "ninf", "nsz"}
_RUN = 64  # pixels that are warped at once


def squash(difference: np.ndarray) -> np.ndarray:
    """From float32 grey levels to a plane's values. Small differences get most of the range."""
    difference = np.minimum(np.maximum(np.rint(difference), -_ZERO), _HIGHEST)
    return np.rint(_GAIN * difference / (np.abs(difference) + _HALF_RANGE) + _ZERO)


_squash = inner(squash, fastmath=_FINITE)


@jit
def block_means(image: np.ndarray) -> np.ndarray:
    """(H, W, 3) uint8 -> the float32 mean of each block. The last blocks may be smaller."""
    height, width = image.shape[:2]
    means = np.empty((-(-height // BLOCK), -(-width // BLOCK), 3), np.float32)
    rows, sums = image.reshape(height, width * 3), np.empty(width * 3, np.uint16)
    for i in range(len(means)):
        band = rows[i * BLOCK : (i + 1) * BLOCK]
        sums[:] = 0
        for row in band:
            for x in range(len(sums)):
                sums[x] += row[x]
        for j in range(means.shape[1]):
            columns = min(BLOCK, width - j * BLOCK)
            for c in range(3):
                total = 0
                for x in range(j * BLOCK, j * BLOCK + columns):
                    total += sums[np.uintp(3 * x + c)]
                means[i, j, c] = total / (columns * len(band))
    return means


@jit
def fill_planes(
    planes: np.ndarray,
    image: np.ndarray,
    around: np.ndarray,
    grey: np.ndarray,
    references: tuple[np.ndarray, ...],
    exposures: tuple[np.float32, ...],
) -> None:
    """Write a frame's planes and their padding, a row at a time.

    Args:
        planes: (H' / side, W' / side, side, words) squares of pixels, in words of any length.
        around: (blocks down, 3, W') the look of the surroundings, not yet enlarged downwards.
        references: a tuple, so that their number is known to the compiler.
        exposures: by how much the frame is brighter than each reference.
    """
    row = np.full(planes[0].nbytes // planes.shape[2], ZERO, np.uint8)
    words = row.view(planes.dtype)
    for y in range(len(grey), len(planes) * planes.shape[2]):
        _store_row(planes, y, words)
    for y in range(len(grey)):
        _fill_row(row, np.uintp(y), image[y].reshape(-1), around, grey, references, exposures)
        _store_row(planes, y, words)


@inner(fastmath=_FINITE)
def _fill_row(
    row: np.ndarray,
    y: int,
    pixels: np.ndarray,
    around: np.ndarray,
    grey: np.ndarray,
    references: tuple[np.ndarray, ...],
    exposures: tuple[np.float32, ...],
) -> None:
    """All planes in one loop: the inner ones unroll, and no value waits in memory."""
    count, place = 3 + len(references), max((y + 0.5) / BLOCK - 0.5, 0)
    above, below = around[int(place)], around[min(int(place) + 1, len(around) - 1)]
    share = np.float32(place % 1)
    for x in range(grey.shape[1]):
        blue, green = np.float32(pixels[3 * x]), np.float32(pixels[3 * x + 1])
        red, now = np.float32(pixels[3 * x + 2]), np.float32(grey[y, x])
        for c in range(3):
            look = TO_LOOK[c, 0] * blue + TO_LOOK[c, 1] * green + TO_LOOK[c, 2] * red
            contrast = look - above[c, x] - share * (below[c, x] - above[c, x])
            row[x * count + c] = np.int32(_squash(contrast))
        for i in range(len(references)):
            change = now - np.float32(references[i][y, x]) - exposures[i]
            row[x * count + 3 + i] = np.int32(_squash(change))


@inner
def _store_row(planes: np.ndarray, y: int, row: np.ndarray) -> None:
    _, squares, side, words = planes.shape
    for word in range(words):
        target, source = planes[y // side, :, y % side, word], row[word::words]
        for x in range(squares):
            target[x] = source[x]


@jit(fastmath=True)
def warp_slightly(
    reference: np.ndarray, to_reference: np.ndarray, current: np.ndarray
) -> np.ndarray:
    """Bilinear `warpPerspective` of a grey image, with `current` wherever it shows nothing.

    Where a mapping is nearly a shift, long runs of pixels come from one pair of rows, side by
    side. Those are read as vectors, where a general warp gathers four values for each pixel.
    """
    height, width = current.shape
    source, shown = reference.reshape(-1), current.reshape(-1)
    warped = np.empty(height * width + _RUN, np.uint8)  # a run is written whole, then overwritten
    (a, b, c), (d, e, f), (g, h, i) = to_reference
    for y in range(height):
        x = 0
        while x < width:
            w = 1 / (g * x + h * y + i)
            u, v = (a * x + b * y + c) * w, (d * x + e * y + f) * w
            start = int(v) * width + int(u)
            if not (0 <= u < width - 1 and 0 <= v < height - 1):
                warped[y * width + x] = shown[y * width + x]
                x += 1
                continue
            right, down = np.float32(u - int(u)), np.float32(v - int(v))
            drift_right, drift_down = np.float32((a - g * u) * w - 1), np.float32((d - g * v) * w)
            length = min(_RUN, len(source) - start - width - 1)
            top, bottom = source[start:], source[start + width :]
            run = warped[y * width + x :]
            for k in range(length):
                across = right + np.float32(np.int32(k)) * drift_right
                upper = np.float32(top[k]) + across * (np.float32(top[k + 1]) - np.float32(top[k]))
                lower = np.float32(bottom[k]) + across * (
                    np.float32(bottom[k + 1]) - np.float32(bottom[k])
                )
                value = upper + (down + np.float32(np.int32(k)) * drift_down) * (lower - upper)
                run[k] = np.int32(value + np.float32(0.5))
            valid = min(_steps_in_cell(right, drift_right), _steps_in_cell(down, drift_down))
            x += min(valid, length, width - 1 - int(u))
    return warped[: height * width].reshape(height, width)


@inner(fastmath=True)
def _steps_in_cell(fraction: np.float32, drift: np.float32) -> int:
    """For how many steps `fraction` stays from 0 to 1, up to a run's length."""
    room = 1 - fraction if drift > 0 else fraction
    return _RUN if room >= _RUN * abs(drift) else int(room / abs(drift)) + 1
