"""Charts as inline SVG and CSS: sharp at any zoom, and with no script."""

from collections.abc import Mapping

import numpy as np

from ...evaluation.tables import format_score
from ..markup import Markup, tag

# Okabe and Ito's palette, which stays distinct under colour blindness, and a grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
WIDTH, HEIGHT = 400, 260


def line_chart(
    title: str, x_name: str, x: np.ndarray, lines: Mapping[str, np.ndarray], mark: float | None
) -> Markup:
    """Lines with values in 0..1 over a rising `x`, and a vertical rule at `mark`."""
    low, high = min(x[0], 0), max(x[-1], 1)

    def across(value: float) -> float:
        return round(WIDTH * (value - low) / (high - low), 1)

    def down(value: float) -> float:
        return round(HEIGHT * (1 - value), 1)

    parts = [tag("text", x_name, x=WIDTH / 2, y=HEIGHT + 36, text_anchor="middle")]
    for share in np.linspace(0, 1, 6):
        value, y = low + share * (high - low), down(share)
        parts += [
            tag("path", d=f"M{across(value)} 0V{HEIGHT}M0 {y}H{WIDTH}", class_="grid"),
            tag("text", f"{value:.3g}", x=across(value), y=HEIGHT + 17, text_anchor="middle"),
            tag("text", f"{share:.3g}", x=-7, y=y + 4, text_anchor="end"),
        ]
    if mark is not None:
        parts.append(tag("path", d=f"M{across(mark)} 0V{HEIGHT}", class_="mark"))
    legend = []
    for (name, values), colour in zip(lines.items(), COLOURS, strict=False):
        points = " ".join(f"{across(a)},{down(b)}" for a, b in zip(x, values, strict=True))
        parts.append(tag("polyline", points=points, stroke=colour))
        legend.append(tag("span", tag("i", style=f"background:{colour}"), name))
    view = f"-36 -10 {WIDTH + 52} {HEIGHT + 54}"
    chart = tag("svg", *parts, viewBox=view, role="img", aria_label=title)
    return tag("figure", tag("h3", title), chart, tag("figcaption", *legend), class_="chart")


def score_bar(percent: float | None) -> Markup:
    bar = tag("span", tag("i", style=f"width:{percent or 0:.1f}%"), class_="bar")
    return tag("span", format_score(percent), bar)
