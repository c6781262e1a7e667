"""A colour for each track, the same in a rendered video and on the page."""

from colorsys import hsv_to_rgb

_GOLDEN_TURN = 0.381966  # ids that are close get hues that are far apart


def colour_of(number: int) -> tuple[int, int, int]:
    """Red, green and blue."""
    red, green, blue = hsv_to_rgb((number * _GOLDEN_TURN + 0.78) % 1, 0.85 - 0.25 * (number % 2), 1)
    return round(255 * red), round(255 * green), round(255 * blue)
