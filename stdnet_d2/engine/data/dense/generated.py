"""Samples of generated scenes, with the flaws that the references of real video have."""

from collections.abc import Sequence

import cv2
import numpy as np

from ....data.planes import aligned
from ....data.scenes import Chance, Photo, Scene
from .sample import STILL_SCORE, Sample, as_objects, sample_of


def generated_sample(
    chance: Chance, side: int, distances: Sequence[int], photos: Sequence[Photo] = ()
) -> Sample:
    return scene_sample(chance, training_scene(chance, side, photos), distances)


def training_scene(chance: Chance, side: int, photos: Sequence[Photo]) -> Scene:
    return Scene(chance, (side, side), photos, empty=chance.happens(0.06))


def scene_sample(chance: Chance, scene: Scene, distances: Sequence[int], now: int = 0) -> Sample:
    side = scene.size[0]
    times = _reference_times(chance, distances)
    image, sightings = scene.film(now, (now + min(times), now + max(times)))
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    lost = chance.happens(0.1)  # the camera's motion could not be found
    error = chance.magnitude(0.02, 0.35) * (scene.moves or chance.happens(0.25))
    skipping = chance.magnitude(3, 14) if not scene.moves and chance.happens(0.5) else 0
    references = {0.0: grey}
    for time in sorted(set(times) - {0}):
        reference = cv2.cvtColor(scene.film(now + time)[0], cv2.COLOR_BGR2GRAY)
        if skipping and chance.happens(0.9 ** np.sqrt(abs(time))):
            _repeat_quiet_blocks(reference, grey, skipping)
        view = np.eye(3) if lost else scene.view(now + time) @ np.linalg.inv(scene.view(now))
        view[:2] += chance.normal(0, error * (1 + abs(time) ** 0.5 / 3), (2, 3)) / (side, side, 1)
        references[time] = aligned(reference, view, grey)
    objects = as_objects(sightings, scene.sensor.floor)
    if not any(times):
        objects[:, 5] = STILL_SCORE
    return sample_of(image, [references[time] for time in times], objects, side)


def _reference_times(chance: Chance, distances: Sequence[int]) -> list[float]:
    """As in recorded or live video, at its start too, and at other frame rates."""
    if chance.happens(0.04):
        return [0.0] * len(distances)
    past = int(chance.magnitude(0.6, distances[-1])) if chance.happens(0.25) else 2 * distances[-1]
    future = 0 if chance.happens(0.3) else max(distances[:-1], default=0)
    times = []
    for slot, distance in enumerate(distances):
        ahead, back = min(distance, future), min(distance, past)
        times.append(ahead if (ahead, slot % 2) > (back, 0) else -back)
    if chance.happens(0.08):  # a frame was repeated to fill up the rate
        times[chance.one_of([0, 0, 0, 1]) % len(times)] = 0
    pace = chance.magnitude(1, 5) if chance.happens(0.15) else 1.0
    return [pace * time for time in times]


def _repeat_quiet_blocks(reference: np.ndarray, grey: np.ndarray, threshold: float) -> None:
    """A video codec copies a block in which little has changed."""
    change = cv2.dilate(cv2.absdiff(reference, grey), np.ones((8, 8), np.uint8), anchor=(0, 0))
    quiet = (change[::8, ::8] < threshold).astype(np.uint8)
    cv2.copyTo(
        grey, cv2.resize(quiet, grey.shape[::-1], interpolation=cv2.INTER_NEAREST), reference
    )
