import cv2
import numpy as np
import pytest

from stdnet_d2.data.motion import STILL, MotionHistory
from stdnet_d2.data.synthetic import ground


def view(scenery, size, shift=(0, 0), degrees=0.0, spot=None):
    camera = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 1)
    camera[:, 2] -= np.add(shift, 60)
    image = cv2.warpAffine(scenery, camera, size).clip(0, 255).astype(np.uint8)
    return cv2.circle(image, spot, 3, (255, 255, 255), cv2.FILLED) if spot else image


def change(*frames, lag=1):
    history = MotionHistory([lag])
    return [history(frame) for frame in frames][-1][..., 3].astype(int) - STILL


@pytest.mark.parametrize("size", [(320, 256), (1283, 721)])
@pytest.mark.parametrize("seed", range(3))
def test_a_pan_and_a_turn_cancel_and_a_moving_object_shows(size, seed):
    rng = np.random.default_rng(seed)
    scenery = ground(rng, size[0] + 120, size[1] + 120)
    before = view(scenery, size)
    after = view(scenery, size, rng.uniform(8, 20, 2), rng.uniform(-1, 1), spot=(150, 100))
    found = change(before, after)
    assert found[100, 150] > 100
    found[92:108, 142:158] = 0
    uncompensated = 2 * np.abs(after.mean(2) - before.mean(2))
    assert np.percentile(np.abs(found), 99) < np.percentile(uncompensated, 99) / 4


def test_an_object_alone_in_the_sky_is_not_taken_for_the_cameras_motion():
    sky = np.full((400, 400, 3), 90, np.float32)
    found = change(*(view(sky, (320, 256), spot=(x, 100)) for x in (100, 110)))
    assert found[100, 110] > 100 and found[100, 100] < -100


def test_first_frames_cuts_and_changes_of_size_have_no_motion():
    rng = np.random.default_rng(0)
    one, other = (view(2 * ground(rng, 440, 380) - 100, (320, 256)) for _ in range(2))
    for frames in ([one], [one, one], [one, other], [one, one[:200]], [one[:1, :900]] * 2):
        assert not change(*frames).any()


def test_a_lag_reaches_that_far_back_or_to_the_first_frame():
    history = MotionHistory([1, 3])
    found = [history(np.full((8, 8, 3), 5 * n, np.uint8))[0, 0, 3:] - STILL for n in range(6)]
    assert np.transpose(found).tolist() == [[0, 10, 10, 10, 10, 10], [0, 10, 20, 30, 30, 30]]
