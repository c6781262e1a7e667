"""Joining a track's end to a later track's start, by where both were heading."""

from typing import NamedTuple

import numpy as np

from ...jit import inner, kernel
from .assignment import CHOICES, ITEM, OFFER, auction, offer
from .filtering import density, stroke_odds
from .paths import Paths, successors
from .settings import Settings
from .state import NONE, record

BASELINE = 10  # detections over which an end's velocity is measured
FADED = 0.7  # of a track's usual score; weaker boxes at its ends may be of something else
JOIN_GAIN = 3.0
STROKE_WEIGHT = 6.0
SHORTNESS = 3.0  # the cost of a track of one detection
# Standard deviations of how two pieces of one track differ.
PLACE = 0.2  # sides
DRIFT = 0.01  # sides a step
TURN = 0.2  # of the speed
SIZE = 0.25  # sides
WOBBLE = 0.1  # sides, between the ends of a baseline
LONE = 10.0  # times the doubt, for the unknown velocity of a single detection

END = record("x y w h side room score time vx vy doubt", "class_id hits")  # doubt: of the velocity


class Joins(NamedTuple):
    tails: np.ndarray  # rows, each of which is now followed by its head
    heads: np.ndarray

    def applied_to(self, previous: np.ndarray) -> np.ndarray:
        joined = np.append(previous, NONE)
        joined[successors(previous)[self.tails]] = NONE
        joined[self.heads] = self.tails
        return joined[:-1]


def find_joins(
    boxes: np.ndarray, times: np.ndarray, previous: np.ndarray, settled: int, settings: Settings
) -> Joins:
    """The first `settled` rows keep their predecessors.

    Only believed boxes count. A track that trails off into weaker ones may be led astray by them,
    so it is joined from before them.
    """
    paths = Paths.of(previous)
    scores = boxes["score"][paths.rows]
    weights = np.square(scores * scores) + 1e-12  # the best boxes set a track's usual score
    usual = paths.sum(weights * scores) / paths.sum(weights)
    believed = scores >= np.maximum(settings.threshold, FADED * usual)[paths.track]
    rows, track = paths.rows[believed], paths.track[believed]
    firsts = np.diff(track, prepend=NONE).nonzero()[0]
    lasts = np.append(firsts, len(rows))[1:] - 1

    following = successors(previous)[rows[lasts]]
    open_tails = (following == NONE) | (following >= settled)
    open_heads = rows[firsts].argsort()
    open_heads = open_heads[rows[firsts[open_heads]] >= settled]
    tails = _ends(boxes, times, rows, lasts[open_tails], firsts[open_tails])
    heads = _ends(boxes, times, rows, firsts[open_heads], lasts[open_heads])

    first, stop = (
        heads["time"].searchsorted(tails["time"] + gap, "right")
        for gap in (0, settings.longest_gap)
    )
    items = np.empty(len(heads), ITEM)
    _join(
        tails, heads, first, stop, settings.per_class, np.zeros((len(tails), CHOICES), OFFER), items
    )
    taken = items["owner"] != NONE
    return Joins(rows[lasts[open_tails]][items["owner"][taken]], rows[firsts[open_heads]][taken])


def _ends(
    boxes: np.ndarray, times: np.ndarray, rows: np.ndarray, at: np.ndarray, other_end: np.ndarray
) -> np.ndarray:
    """The tracks that run from `at` to `other_end` in `rows`, as they are at `at`."""
    ends, reach = np.empty(len(at), END), (other_end - at).clip(-BASELINE, BASELINE)
    three = rows[at], rows[at + (reach / 2).astype(int)], rows[at + reach]
    near, middle, far = map(boxes.take, three)
    ends["time"], halfway, then = map(times.take, three)
    for name in ("x", "y", "side", "class_id"):
        ends[name] = near[name]
    for name in ("w", "h", "room", "score"):
        ends[name] = (near[name] + middle[name] + far[name]) / 3
    ends["hits"] = abs(other_end - at) + 1
    span, bend = np.where(reach == 0, 1.0, then - ends["time"]), np.zeros(len(at))
    for axis in "xy":
        ends["v" + axis] = velocity = (far[axis] - near[axis]) / span
        bend += (middle[axis] - near[axis] - velocity * (halfway - ends["time"])) ** 2
    ends["doubt"] = ((WOBBLE * near["side"]) ** 2 + 4 * bend) / span**2
    ends["doubt"][reach == 0] *= LONE
    return ends


@kernel
def _join(
    tails: np.ndarray,
    heads: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    per_class: bool,
    offers: np.ndarray,
    items: np.ndarray,
) -> None:
    """Each tail bids for the heads from its `first` to its `stop`, as a track does for boxes."""
    for i in range(len(tails)):
        for j in range(first[i], stop[i]):
            if not (per_class and tails[i].class_id != heads[j].class_id):
                offer(offers, i, j, _gain(tails[i], heads[j]))
    auction(offers, items)


@inner
def _gain(a: np.record, b: np.record) -> float:
    """The log of the odds that head `b` continues tail `a`: on its course, or after a stroke."""
    dx, dy, gap, side = b.x - a.x, b.y - a.y, b.time - a.time, (a.side + b.side) / 2
    share = a.doubt / (a.doubt + b.doubt)
    vx, vy = a.vx + share * (b.vx - a.vx), a.vy + share * (b.vy - a.vy)
    speed = np.sqrt(max(a.vx**2 + a.vy**2, b.vx**2 + b.vy**2))
    turn = (DRIFT * side) ** 2 + (TURN * speed) ** 2
    spread = (PLACE * side) ** 2 + gap**2 * (a.doubt * (1 - share) + turn)
    swerve = ((a.vx - b.vx) ** 2 + (a.vy - b.vy) ** 2) / (a.doubt + b.doubt + 4 * turn)
    odds = b.room * density(dx - gap * vx, dy - gap * vy, spread) / (1 + swerve / 4)
    odds += STROKE_WEIGHT * stroke_odds(dx, dy, speed, gap, b)
    odds *= min(a.score, b.score) / max(a.score, b.score) / gap
    odds /= (1 + ((a.w - b.w) ** 2 + (a.h - b.h) ** 2) / (2 * SIZE * side) ** 2) ** 3
    if odds < np.exp(-JOIN_GAIN):
        return 0.0
    return JOIN_GAIN + np.log(odds) - SHORTNESS * (1 / a.hits + 1 / b.hits)
