"""How a track's box, velocity and score follow its detections, and coast without them."""

import numpy as np

from ...jit import jit
from ..detections import NO_REGION, FrameDetections
from .matching import SIDE_JITTER, UNMATCHED
from .state import TRACK

# The share that a new detection has in each running mean. A young track takes the plain mean.
SIZE_RATE = 0.1
SCORE_RATE = 0.1
VELOCITY_RATE = 0.2
PULL = 0.3  # the prediction's share in the centre, where it agrees with the detection
JITTER = 0.2  # of the box's side; an error well beyond it is a manoeuvre, and is not smoothed
SETTLED = 3  # hits, before which a track's velocity is mostly noise
MOVING = 2.0  # px a frame; a track that was once this fast counts as moving, even in a pause
MISS_DECAY = 0.9  # of the score, for each missed frame
MAX_MISSED = 10  # frames; a track with fewer hits waits only as many


def as_records(frame: FrameDetections) -> np.ndarray:
    """Each detection as a track seen once, with no id yet."""
    found = np.zeros(len(frame.scores), TRACK)
    # One type for each argument, or each kind of input would be compiled anew.
    reals = (np.ascontiguousarray(column, np.float64) for column in (frame.boxes, frame.scores))
    wholes = (np.ascontiguousarray(c, np.int64) for c in (frame.classes, frame.region_of_each()))
    _fill(found, *reals, *wholes)
    return found


@jit
def _fill(
    found: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
    regions: np.ndarray,
) -> None:
    for j, box in enumerate(found):
        box.w, box.h = boxes[j, 2] - boxes[j, 0], boxes[j, 3] - boxes[j, 1]
        box.x, box.y = boxes[j, 0] + box.w / 2, boxes[j, 1] + box.h / 2
        box.score, box.class_id, box.region, box.hits = scores[j], classes[j], regions[j], 1


@jit
def predict(tracks: np.ndarray) -> np.ndarray:
    ahead = np.empty_like(tracks)
    for i in range(len(tracks)):
        ahead[i] = tracks[i]
        ahead[i].x += ahead[i].vx
        ahead[i].y += ahead[i].vy
    return ahead


@jit
def advance(
    tracks: np.ndarray,
    found: np.ndarray,
    track_of: np.ndarray,
    pan: tuple[float, float],
    last_id: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    """The next tracks, the row of `tracks` that each continues (or UNMATCHED), and the last id.

    The detections' tracks come first, in their order; then those that were missed and wait on.
    """
    after = np.empty(len(found) + len(tracks), tracks.dtype)
    origin = np.empty(len(after), np.int64)
    seen = np.zeros(len(tracks), np.bool_)
    for j, i in enumerate(track_of):
        origin[j] = i
        if i == UNMATCHED:
            last_id += 1
            after[j] = found[j]
            after[j].id = last_id
            after[j].vx, after[j].vy = pan
        else:
            after[j], seen[i] = tracks[i], True
            _correct(after[j], found[j])
    count = len(found)
    for i, track in enumerate(tracks):
        if not seen[i] and track.missed < min(track.hits, MAX_MISSED):
            after[count], origin[count] = track, i
            after[count].missed += 1
            after[count].score *= MISS_DECAY
            after[count].region = NO_REGION
            count += 1
    return after[:count], origin[:count], last_id


@jit
def _correct(track: np.record, box: np.record) -> None:
    """An alpha-beta filter on the centre, and running means of the rest."""
    dx, dy = box.x - track.x, box.y - track.y
    rate = max(VELOCITY_RATE, 1 / track.hits) / (1 + track.missed)
    track.vx += rate * dx
    track.vy += rate * dy
    track.hits += 1
    surprise = (dx**2 + dy**2) / (JITTER**2 * max(track.w * track.h, 1.0))
    pull = min(PULL, 1 - 2 / track.hits) / (1 + surprise)
    track.x, track.y = box.x - pull * dx, box.y - pull * dy
    track.w = _smoothed_side(track.w, box.w, track.hits)
    track.h = _smoothed_side(track.h, box.h, track.hits)
    track.score += max(SCORE_RATE, 1 / track.hits) * (box.score - track.score)
    if track.hits > SETTLED:
        speed = np.sqrt(track.vx**2 + track.vy**2)
        track.motion = max(track.motion, min(speed / MOVING, 1.0))
    track.missed, track.region = 0, box.region


@jit
def _smoothed_side(mean: float, detected: float, hits: int) -> float:
    """A change beyond jitter is real, as when an object nears or enters, and is not held back."""
    lag = (1 - max(SIZE_RATE, 1 / hits)) * (mean - detected)
    return detected + min(max(lag, -SIDE_JITTER), SIDE_JITTER)
