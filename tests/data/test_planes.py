"""The compiled planes against plain NumPy and OpenCV, and what they show of a video."""

import cv2
import numpy as np
import pytest

from stdnet_d2.data.planes import ZERO, PlaneWindow, aligned, in_squares, planes_of, planes_of_still
from stdnet_d2.video.camera import CameraTracker

DISTANCES = [1, 2, 5, 12, 60]


def texture(height, width, seed=0, channels=3):
    noise = np.random.default_rng(seed).normal(size=(height, width, channels)).astype(np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), 2).reshape(noise.shape)
    return (128 + 280 * smooth).clip(0, 255).astype(np.uint8)


def grey_levels(planes):
    """The differences that a plane's values stand for."""
    values = planes.astype(float) - ZERO
    return 12 * values / (139 - abs(values))


def test_planes_are_the_differences_to_the_surroundings_and_to_the_references():
    image, other = texture(48, 80), texture(48, 80, 1, 1)[..., 0]
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    nearby = (grey + np.random.default_rng(0).integers(-9, 10, grey.shape)).clip(0, 255)
    references = [grey, nearby.astype(np.uint8), grey.clip(20, 255) - 20, other, other]
    found = grey_levels(planes_of(image, references))

    colours = cv2.cvtColor(image.astype(np.float32), cv2.COLOR_BGR2YCrCb)
    around = cv2.blur(cv2.resize(colours, (10, 6), interpolation=cv2.INTER_AREA), (3, 3))
    look = colours - cv2.resize(around, (80, 48))
    np.testing.assert_allclose(found[..., :3], look.clip(-128, 127), atol=0.8, rtol=0.05)
    assert not found[..., 3].any()
    np.testing.assert_allclose(found[..., 4], grey - nearby, atol=0.2)
    assert not found[..., 5][grey >= 20].any(), "a change of exposure is no change"


@pytest.mark.parametrize("size", [(1, 1), (7, 9), (8, 8), (33, 130), (200, 17)])
def test_a_stills_planes_equal_the_compiled_ones_and_are_padded(size):
    image = texture(*size)[:, ::-1]
    compiled = planes_of(image, [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)] * 5)
    still = planes_of_still(image, 5)
    assert still.shape == compiled.shape == (*(side + -side % 16 for side in size), 8)
    assert (still != compiled).mean() < 1e-3  # a rounding now and then
    assert (compiled[size[0] :] == ZERO).all() and (compiled[:, size[1] :] == ZERO).all()


@pytest.mark.parametrize("side", [2, 4])
def test_planes_in_squares_hold_the_same_pixels(side):
    image, references = texture(37, 50), [texture(37, 50, i, 1)[..., 0] for i in range(5)]
    plain, squares = planes_of(image, references), planes_of(image, references, side)
    np.testing.assert_array_equal(squares, in_squares(plain, side))
    np.testing.assert_array_equal(
        squares[1, 2], plain[side : 2 * side, 2 * side : 3 * side].ravel()
    )


@pytest.mark.parametrize("seed", range(12))
def test_alignment_equals_opencvs_warp(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(20, 300, 2).tolist()
    reference, current = (texture(height, width, seed + i, 1)[..., 0] for i in (0, 1))
    spread = np.array([[0.01, 0.01, 8], [0.01, 0.01, 8], [1e-5, 1e-5, 0]])
    mapping = np.eye(3) + spread * rng.normal(size=(3, 3)) * [1, 0.1, 5][seed % 3]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped, shown = (
        cv2.warpPerspective(image, mapping, (width, height), flags=flags)
        for image in (reference, np.full_like(reference, 255))
    )
    found, kernel = aligned(reference, mapping, current).astype(int), np.ones((3, 3), np.uint8)
    inside, outside = cv2.erode(shown, kernel, borderValue=0) == 255, cv2.dilate(shown, kernel) == 0
    assert abs(found - warped)[inside].max(initial=0) <= 2
    assert (found == current)[outside].all()


def planes_of_video(frames, live):
    window = PlaneWindow(DISTANCES, live)
    return [planes for frame in frames for planes in window.push(frame)] + window.finish()


@pytest.mark.parametrize("live", [False, True])
def test_a_pan_is_measured_and_undone_and_an_object_stands_out(live):
    scene = texture(160, 320)
    frames = [scene[t : t + 128, 3 * t : 3 * t + 192].copy() for t in range(20)]
    for t, frame in enumerate(frames):
        frame[60:64, 50 + 5 * t : 54 + 5 * t] = 255
    video = planes_of_video(frames, live)
    assert len(video) == 20 and not any(planes.cut for planes in video)
    assert video[0].camera is None
    for planes in video[1:]:
        np.testing.assert_allclose(planes.camera, [[1, 0, -3], [0, 1, -1]], atol=0.15)
    change = grey_levels(video[10].pixels[..., 3:])
    assert np.median(abs(change)) < 1 and change[60:64, 100:104].mean() > 60


@pytest.mark.parametrize("second", [texture(96, 128, 5) // 2, texture(64, 80, 5)])
def test_no_frame_is_compared_across_a_cut_or_a_change_of_size(second):
    video = planes_of_video([texture(96, 128)] * 4 + [second] * 4, live=False)
    assert [planes.cut for planes in video] == [t == 4 for t in range(8)]
    assert video[4].camera is None and video[7].size == second.shape[1::-1]
    assert all((planes.pixels[..., 3:] == ZERO).all() for planes in video)


def filmed(scene, shift, rng, size=(320, 240)):
    view = cv2.warpAffine(scene, np.c_[np.eye(2), -np.asarray(shift)], size)
    return (view + rng.normal(0, 1.5, view.shape)).clip(0, 255).astype(np.uint8)


def hazy(contrast, seed):
    return 120 + contrast * (texture(300, 420, seed, channels=1)[..., 0] - np.float32(128))


@pytest.mark.parametrize("seed", range(3))
def test_a_pan_under_a_plain_sky_is_measured_by_the_ground(seed):
    scene, rng, camera = hazy(0.012, seed), np.random.default_rng(seed), CameraTracker()
    scene[200:] = hazy(0.25, seed)[200:]
    shifts = np.outer(np.arange(40), (1.3, 0.2))
    on_the_ground, errors = np.array([[[40.0, 210], [280, 210]]]), []
    for shift in shifts:
        to_shot = camera(filmed(scene, shift, rng)).to_shot
        errors.append(cv2.perspectiveTransform(on_the_ground, to_shot) - on_the_ground - shift)
    assert np.abs(errors).max() < 0.15


@pytest.mark.parametrize("pan", [0, 1.5])
def test_a_bright_flock_is_not_taken_for_the_faint_ground(pan):
    scene, rng, camera = hazy(0.12, 0), np.random.default_rng(0), CameraTracker()
    birds = np.mgrid[60:200:30, 40:200:40].reshape(2, -1).T
    for t in range(20):
        frame = filmed(scene, (pan * t, 0), rng)
        for x, y in (birds + np.array([2, 1]) * t).tolist():
            cv2.circle(frame, (x, y), 2, 255, cv2.FILLED)
        pose = camera(frame)
    np.testing.assert_allclose(pose.to_shot @ (160, 120, 1), (160 + pan * t, 120, 1), atol=2)


def test_in_an_empty_sky_the_cameras_motion_is_unknown():
    video = planes_of_video([np.full((64, 64, 3), 90, np.uint8)] * 3, live=True)
    assert all(planes.camera is None and not planes.cut for planes in video)
