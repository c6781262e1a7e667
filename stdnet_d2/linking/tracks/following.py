"""One step from frame to frame: predict, match, update. Live and recorded video both take it."""

from typing import NamedTuple

import numpy as np

from ...jit import kernel
from ..detections import NO_REGION, FrameDetections
from .assignment import CHOICES, ITEM, OFFER, auction
from .boxes import COLUMNS, LEVELS, sort_boxes
from .camera import MOST_VOTES, VOTE, follow_camera
from .filtering import predict
from .matching import offer_boxes
from .settings import Settings
from .state import BOX, FILTER, GAITS, NONE, TRACK, Scene
from .updating import choose_tracks, take_in

_STILL_CAMERA = np.eye(2, 3)
_NO_CORRELATION, _NO_REGIONS = np.zeros((0, 0)), np.zeros(0, np.int64)


class Frame(NamedTuple):
    found: FrameDetections
    size: tuple[int, int] | None = None
    camera: np.ndarray | None = None
    correlation: np.ndarray | None = None
    steps: float = 1.0  # since the last frame, in the video's usual interval


class Followed(NamedTuple):
    scene: Scene
    boxes: np.ndarray  # BOX: the detection of each of the scene's first tracks
    origin: np.ndarray  # (T,) each track's row in the scene before, or NONE
    camera: np.ndarray  # as given, or as read from the tracks


def follow(scene: Scene, frame: Frame, settings: Settings) -> Followed:
    """`frame.found` must be `standardized`. Nothing that is passed in changes."""
    corners, scores, classes, regions = frame.found
    camera = np.array(_STILL_CAMERA if frame.camera is None else frame.camera, float, order="C")
    if regions is None or frame.correlation is None:
        regions, correlation = _NO_REGIONS if regions is None else regions, _NO_CORRELATION
    else:
        correlation = np.array(frame.correlation, float, order="C")
    most = len(scene.tracks) + len(scores)
    tracks, filters = np.zeros(most, TRACK), np.empty((most, GAITS), FILTER)
    found, origin, gaits = np.empty(len(scores), BOX), np.empty(most, np.int64), scene.gaits.copy()
    seen, count = _follow(
        *(corners, scores, classes, regions, correlation, camera, frame.camera is None),
        *(float(frame.steps), float(frame.size[0] * frame.size[1] if frame.size else 0)),
        *(float(settings.threshold), settings.patience, settings.per_class, scene.serial),
        *(scene.tracks.copy(), scene.filters.copy(), gaits, found, origin, tracks, filters),
        np.zeros((len(scene.tracks), CHOICES), OFFER),
        np.empty(len(scores), ITEM),
        np.empty(MOST_VOTES, VOTE),
        np.zeros(COLUMNS + 1, np.int64),
        np.zeros(LEVELS, np.int64),
    )
    after = Scene(tracks[:count], filters[:count], gaits, scene.serial + seen)
    return Followed(after, found[:seen], origin[:count], camera)


@kernel
def _follow(
    corners: np.ndarray,
    scores: np.ndarray,
    classes: np.ndarray,
    regions: np.ndarray,
    correlation: np.ndarray,
    camera: np.ndarray,
    camera_is_unknown: bool,
    steps: float,
    area: float,
    threshold: float,
    patience: int,
    per_class: bool,
    serial: int,
    before: np.ndarray,
    filters_before: np.ndarray,
    gaits: np.ndarray,
    found: np.ndarray,
    origin: np.ndarray,
    tracks: np.ndarray,
    filters: np.ndarray,
    offers: np.ndarray,
    items: np.ndarray,
    votes: np.ndarray,
    starts: np.ndarray,
    rivals: np.ndarray,
) -> tuple[int, int]:
    """The caller makes every array, since Numba takes long to compile code that does."""
    area = sort_boxes(corners, scores, classes, area, found, starts, rivals)
    predict(before, filters_before, steps, camera)
    vx = vy = 0.0
    if camera_is_unknown:
        vx, vy = follow_camera(before, filters_before, found, starts, threshold, votes, camera)
    offer_boxes(
        before, filters_before, found, starts, regions, correlation, threshold, per_class, offers
    )
    auction(offers, items)
    seen, count = choose_tracks(before, found, items, threshold, area, patience, origin)
    for j in range(count):
        if origin[j] == NONE:
            tracks[j].vx, tracks[j].vy = vx, vy
        else:
            tracks[j] = before[origin[j]]
            for k in range(GAITS):
                filters[j, k] = filters_before[origin[j], k]
        if j < seen:
            take_in(tracks[j], filters, j, found[j], threshold, gaits)
            tracks[j].serial = serial + j
            tracks[j].region = regions[found[j].source] if len(regions) else NO_REGION
    return seen, count
