import cv2
import numpy as np
import pytest

from stdnet_d2.data import load_dataset
from stdnet_d2.data.scenes import Chance, Crowd, Photo, Scene, write_scenes
from stdnet_d2.data.scenes.objects import STANDING_SCORE
from stdnet_d2.data.scenes.traffic import lay_traffic

SPAN = -60, 12


def test_a_seed_gives_one_scene_and_another_seed_another():
    first, again, other = (Scene(Chance(seed), (96, 64)).film(3, SPAN) for seed in (5, 5, 6))
    assert first[0].shape == (64, 96, 3) and first[0].dtype == np.uint8
    assert np.array_equal(first[0], again[0]) and first[1] == again[1]
    assert not np.array_equal(first[0], other[0])


def test_a_box_is_centred_on_the_pixels_that_its_object_changed():
    errors = []
    for seed in range(80):
        ground = np.full((128, 128, 3), 120, np.uint8)
        crowd = Crowd(Chance(seed), ground)
        thing = crowd.objects[0]
        crowd.objects, thing.place = [thing], np.array([64.3, 60.6])
        thing.style.shadow, thing.style.tail = None, 0  # they lie outside the box
        view = np.vstack([cv2.getRotationMatrix2D((64, 64), seed * 7, 1), (0, 0, 1)])
        image = ground.copy()
        (sighting,) = crowd.paint(image, 0, view, SPAN)
        change = cv2.absdiff(image, ground).max(axis=2)
        left, top, width, height = cv2.boundingRect((change > change.max() / 8).astype(np.uint8))
        box = np.reshape(sighting.box, (2, 2))
        shift = box.mean(axis=0) - (left + width / 2, top + height / 2)
        errors.append(shift / max(np.ptp(box, axis=0).max(), 8))
    assert np.abs(errors).max() < 0.25 and np.abs(np.mean(errors, axis=0)).max() < 0.02


def test_objects_span_the_sizes_and_those_that_stand_teach_a_lower_score():
    found = [s for seed in range(40) for s in Scene(Chance(seed), (128, 128)).film(0, SPAN)[1]]
    sides = [max(s.box[2] - s.box[0], s.box[3] - s.box[1]) for s in found]
    scores = np.array([s.score for s in found])
    assert min(sides) <= 4 and max(sides) >= 32 and 6 < np.median(sides) < 20
    assert (scores > 0.75).mean() > 0.4 and np.isclose(scores, STANDING_SCORE).mean() > 0.03


def test_vehicles_of_a_road_lie_in_view_and_both_drive_and_stand():
    speeds = []
    for seed in range(10):
        vehicles = lay_traffic(Chance(seed), np.full((160, 160, 3), 120, np.uint8), margin=16)
        assert all(abs(vehicle.place - 64).max() < 75 for vehicle in vehicles)
        speeds += [vehicle.speed for vehicle in vehicles]
    assert 0.05 < np.mean(np.array(speeds) > 0) < 0.6


def test_the_objects_of_a_photo_keep_their_labels_as_the_camera_moves():
    image = cv2.rectangle(np.zeros((160, 160, 3), np.uint8), (76, 76), (83, 83), (255,) * 3, -1)
    checked = 0
    for seed in range(60):
        scene = Scene(Chance(seed), (96, 96), [Photo(image, np.array([[76.0, 76, 84, 84]]))], True)
        scene.sensor, scene.clutter, scene.unrest.depth = (lambda frame, _: frame), [], None
        frame, sightings = scene.film(2, SPAN)
        for box in (np.array(s.box) for s in sightings if min(s.box) > 0 and max(s.box) < 96):
            x, y = ((box[:2] + box[2:]) / 2).astype(int)
            assert frame[y, x].mean() > np.median(frame) + 100
            checked += 1
    assert checked >= 5


@pytest.mark.parametrize("empty", [False, True])
def test_written_scenes_are_a_dataset(tmp_path, empty):
    write_scenes(tmp_path, clips=2, frames=8, size=(128, 96), empty=empty)
    dataset = load_dataset(tmp_path)
    assert dataset.classes == ("object",)
    assert [len(video.frames.indices) for video in dataset.videos] == [8, 8]
    assert any(len(video.labels) for video in dataset.videos) != empty
