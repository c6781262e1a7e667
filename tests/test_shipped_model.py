"""The shipped models, on generated scenes that are not made as their training scenes were."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from stdnet_d2.data import BoxTable, load_dataset
from stdnet_d2.evaluation import score_centres
from stdnet_d2.inference import load_pipeline
from stdnet_d2.structures import Results


@pytest.fixture(scope="module")
def pipeline():
    return load_pipeline("stdnet_st_lite")


def detect(pipeline, frames, live=False):
    return [result.boxes for result in pipeline.run(enumerate(frames), live=live, fps=30)]


def sky(seed=0, size=(320, 256), camera=0):
    """Soft clouds over a bright, textured ground."""
    rng, (width, height) = np.random.default_rng(seed), size
    clouds = rng.normal(70, 10, (height // 64 + 2, width // 64 + 6)).astype(np.float32)
    scene = cv2.resize(clouds, (width + 256, height), interpolation=cv2.INTER_CUBIC)
    scene[-40:] = cv2.GaussianBlur(rng.normal(190, 90, (40, width + 256)), (0, 0), 2)
    return scene[:, camera : camera + width]


def frame(scene, *centres, span=6):
    """With a warm aircraft of that wingspan at each centre, and sensor noise."""
    heat = np.zeros_like(scene)
    for x, y in centres:
        for axes in (span / 2, span / 12), (span / 6, span / 5):
            cv2.ellipse(heat, ((x, y), (2 * axes[0], 2 * axes[1]), 0), 170, cv2.FILLED)
    noise = np.random.default_rng(int(np.sum(centres))).normal(0, 0.7, scene.shape)
    grey = (scene + cv2.GaussianBlur(heat, (0, 0), 0.7) + noise).clip(0, 255).astype(np.uint8)
    return np.dstack([grey] * 3)


def at(boxes, centre, within=4):
    """The boxes of confirmed tracks there."""
    distance = np.linalg.norm(boxes.xywh[:, :2] + boxes.xywh[:, 2:] / 2 - centre, axis=1)
    return boxes[(distance < within) & (boxes.track >= 0)]


def followed(tables, centres):
    """The track id of the one box on the object, in each frame."""
    found = [at(boxes, centre) for boxes, centre in zip(tables, centres, strict=True)]
    assert [len(boxes) for boxes in found] == [1] * len(found)
    return [boxes.track.item() for boxes in found]


@pytest.mark.parametrize(
    "look",
    [lambda x: x, lambda x: 255 - x, lambda x: cv2.applyColorMap(x, cv2.COLORMAP_JET)],
    ids=["white-hot", "black-hot", "false colour"],
)
def test_an_object_that_stops_to_hover_keeps_its_box_and_id(pipeline, look):
    centres = [(60 + 2 * min(n, 10), 90) for n in range(100)]
    tables = detect(pipeline, [look(frame(sky(), centre)) for centre in centres])
    assert set(followed(tables, centres)) == {1}


def test_live_video_confirms_an_object_within_a_third_of_a_second(pipeline):
    centres = [(60 + 2 * n, 90) for n in range(20)]
    tables = detect(pipeline, [frame(sky(), centre) for centre in centres], live=True)
    assert set(followed(tables[10:], centres[10:])) == {1}


def test_a_still_image_gives_its_object_as_the_best_box(pipeline):
    (found,) = detect(pipeline, [frame(sky(), (200, 70))])
    assert len(at(found[:1], (200, 70))) == 1


def test_a_pan_loses_no_object_and_adds_none(pipeline):
    centres = [(250 - 3 * n, 80) for n in range(30)]
    tables = detect(pipeline, [frame(sky(camera=6 * n), c) for n, c in enumerate(centres)])
    assert set(followed(tables, centres)) == {1}
    assert BoxTable.concat(tables).track.max() == 1


def test_after_a_cut_the_new_object_is_found_and_the_old_one_is_gone(pipeline):
    centres = [(60 + n, 60) if n < 20 else (220 + n, 150) for n in range(40)]
    tables = detect(pipeline, [frame(sky(n // 20), c) for n, c in enumerate(centres)])
    assert followed(tables, centres) == [1] * 20 + [2] * 20
    assert not any(len(at(boxes, (70, 60), within=30)) for boxes in tables[20:])


def test_an_approaching_aircraft_is_followed_as_it_grows(pipeline):
    spans, scene = np.geomspace(5, 64, 60), sky()
    frames = [frame(scene, (100 + 2 * n, 100), span=span) for n, span in enumerate(spans)]
    for n, (span, found) in enumerate(zip(spans, detect(pipeline, frames), strict=True)):
        widths = at(found, (100 + 2 * n, 100), max(4, span / 4)).xywh[:, 2]
        assert (widths > 0.7 * span).any(), f"lost at {span:.0f} px"


def test_each_object_in_a_crowd_of_600_gets_one_box(pipeline):
    grid = np.mgrid[20:1210:40, 20:650:32].reshape(2, -1).T
    headings = np.random.default_rng(0).uniform(0, 2 * np.pi, 600)
    drift = np.c_[np.cos(headings), np.sin(headings)]
    frames = [frame(sky(size=(1280, 720)), *(grid + n * drift).tolist()) for n in range(10)]
    found = detect(pipeline, frames)[-1]
    assert [len(at(found, centre)) for centre in grid + 9 * drift] == [1] * 600


@pytest.mark.parametrize("apart", [(9, 0), (0, 9)])
def test_two_6_px_objects_3_px_apart_get_a_track_each(pipeline, apart):
    pairs = [np.add((60 + 3 * n, 60 + n), [(0, 0), apart]) for n in range(20)]
    frames = [frame(sky()) for _ in pairs]
    for image, pair in zip(frames, pairs, strict=True):
        for x, y in pair:
            image[y - 3 : y + 3, x - 3 : x + 3] = 220
    tables = detect(pipeline, frames)
    for centres in zip(*pairs, strict=True):
        assert len(set(followed(tables, centres))) == 1


def test_noise_and_a_running_clock_give_no_track(pipeline):
    rng = np.random.default_rng(0)
    frames = [rng.normal(110, 8, (128, 256, 1)).astype(np.uint8).repeat(3, 2) for _ in range(90)]
    for n, image in enumerate(frames):
        cv2.putText(image, f"CAM 2  12:00:{n // 30:02d}.{n % 30:02d}", (8, 20), 0, 0.5, (255,) * 3)
    assert (BoxTable.concat(detect(pipeline, frames)).track == -1).all()


@pytest.mark.parametrize("model", ["stdnet_st_lite", "stdnet_st_lite_sky", "lstt_lite"])
def test_the_shipped_models_find_real_sky_targets(shared_data, model):
    dataset, pipeline = load_dataset(shared_data / "halmstad-thermal/val"), load_pipeline(model)
    videos = [replace(v, labels=v.labels[v.labels.frame < 9]) for v in dataset.videos[::4]]
    starts = {v.name: (image for _, image in v.frames.read(range(9))) for v in videos}
    results = {name: BoxTable.concat(detect(pipeline, start)) for name, start in starts.items()}
    assert score_centres(replace(dataset, videos=videos), results, class_agnostic=True).ap > 70


def test_the_sky_models_namer_beats_its_detector_on_real_targets(shared_data):
    dataset = load_dataset(shared_data / "halmstad-thermal/val")
    videos = [replace(v, labels=v.labels[v.labels.frame < 32]) for v in dataset.videos[::4]]

    def by_class(*settings):
        pipeline = load_pipeline("stdnet_st_lite_sky", settings=settings)
        starts = {v.name: (image for _, image in v.frames.read(range(32))) for v in videos}
        found = {name: BoxTable.concat(detect(pipeline, start)) for name, start in starts.items()}
        return score_centres(replace(dataset, videos=videos), Results(found, pipeline.classes)).ap

    assert by_class() > by_class("MODEL.LINKING.NAMER", "[]") + 15


def test_both_files_of_the_sky_model_hold_the_same_namer():
    first, second = (load_pipeline("stdnet_st_lite_sky", runtime=r) for r in (None, "torch"))
    assert first.settings.namer == second.settings.namer != ()
