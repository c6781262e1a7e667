from dataclasses import replace

import numpy as np
import pytest

from stdnet_d2 import load_config
from stdnet_d2.data.selection import load_with_frames
from stdnet_d2.engine.data_settings import fit_config
from stdnet_d2.errors import InputError
from stdnet_d2.inference import Pipeline, Settings, load_pipeline
from stdnet_d2.linking import FrameDetections
from stdnet_d2.naming.blobs import BLOB, blobs_in
from stdnet_d2.naming.learning import examples_in, learn_namer
from stdnet_d2.naming.namer import Namer
from stdnet_d2.naming.track_names import TrackNames
from stdnet_d2.naming.traits import TRAITS, WINDOW, traits_of
from stdnet_d2.structures import BoxTable

GLIDER, FLAPPER, UNCLEAR = range(3)


@pytest.fixture(scope="module")
def train_set(flights):
    return load_with_frames(str(flights / "train"))


@pytest.fixture(scope="module")
def numbers(train_set):
    return learn_namer(train_set, 1000)


def slow_blob(grey, box):
    v, u = np.indices(grey.shape) + 0.5 - ((box[:2] + box[2:]) / 2)[::-1, None, None]
    across, down = np.maximum((box[2:] - box[:2]) / 2, 5)
    weight = (2 - 2 * np.maximum(abs(u) / across, abs(v) / down)).clip(0, 1)
    level = (grey - np.median(grey)) * weight
    peak = level.flat[abs(level).argmax()]
    core = (level / peak - 0.3).clip(0)
    x, y = np.average(u, weights=core), np.average(v, weights=core)
    (xx, xy), (_, yy) = np.cov(u.ravel(), v.ravel(), aweights=core.ravel(), ddof=0)
    xx, yy = xx + 0.15, yy + 0.15
    return [
        *((box[:2] + box[2:]) / 2 + (x, y)),
        *(xx, yy, xy),
        np.average((u - x) ** 3, weights=core) / xx**1.5,
        np.average((v - y) ** 3, weights=core) / yy**1.5,
        *(abs(peak), core.sum(), (level / peak).clip(0).sum(), np.average(core, weights=core)),
    ]


@pytest.mark.parametrize("dark", [False, True])
def test_blobs_equal_the_slow_sums(dark):
    rng = np.random.default_rng(0)
    for _ in range(20):
        grey = np.full((48, 48), 90, np.uint8)
        grey[21:26, 20:28] = rng.integers(60, 250, (5, 8))
        grey, box = 255 - grey if dark else grey, np.add([17, 17, 31, 30], rng.uniform(-2, 2, 4))
        (blob,) = blobs_in(np.dstack([grey] * 3), box[None])
        assert blob.tolist() == pytest.approx([*slow_blob(grey, box), 0])


def test_a_coloured_overlay_does_not_make_a_colour_frame():
    image, box = np.full((100, 100, 3), 90, np.uint8), np.array([[40, 40, 50, 50]])
    image[:10, :, 2] = 255
    assert not blobs_in(image, box)["in_colour"]
    image[..., 0] += 8
    assert blobs_in(image, box)["in_colour"]


@pytest.mark.parametrize(
    "box", [(2, 2, 9, 9), (0, 0, 0, 0), (-90, -90, 400, 400), (70, 70, 80, 80)]
)
@pytest.mark.parametrize("noise", [1, 256])
def test_any_box_gives_finite_traits(box, noise):
    images = np.random.default_rng(0).integers(0, noise, (WINDOW, 12, 12, 3), np.uint8)
    blobs = np.concatenate([blobs_in(image, np.array([box])) for image in images])
    traits = traits_of(blobs[None], np.arange(WINDOW)[None], 30)
    assert traits.shape == (1, TRAITS) and np.isfinite(traits).all()


def test_a_rare_class_between_two_others_is_learnt_and_survives_storage():
    rng, class_ids = np.random.default_rng(0), np.repeat([0, 1, 2], [900, 60, 900])
    traits = rng.normal(size=(len(class_ids), TRAITS))
    traits[:, 1:4] += 6 * class_ids[:, None]
    traits[:, 0] = 1
    stored = Namer.fitted(traits, class_ids).as_numbers()
    assert len(stored) == Namer.count_numbers(3)
    assert (Namer.of_numbers(stored).logits(traits).argmax(axis=1) == class_ids).mean() > 0.99


def test_a_trait_may_mean_one_class_in_colour_and_another_in_grey():
    traits = np.random.default_rng(0).normal(size=(2000, TRAITS))
    traits[:, :2] = traits[:, :2] > 0
    class_ids = (traits[:, 0] != traits[:, 1]).astype(int)
    assert (Namer.fitted(traits, class_ids).logits(traits).argmax(axis=1) == class_ids).all()


def named(video, numbers, live=False, **settings):
    """The true boxes, all taken for gliders, through the pipeline."""
    rows = dict(video.labels.rows_by_frame())

    def detector(inputs, live):
        for prepared in inputs:
            boxes = video.labels.xyxy[rows[prepared.frame.number]]
            boxes = boxes * prepared.size[0] / prepared.frame.size[0]
            yield prepared.found(FrameDetections(boxes, np.array([0.9, 0.6]), np.zeros(2, int)))

    settings = Settings(classes=("glider", "flapper"), namer=tuple(numbers), **settings)
    results = Pipeline(settings, detector).run(video.frames.read(), live=live, fps=30)
    return [result.boxes.class_id.tolist() for result in results]


@pytest.mark.parametrize("scale", [1.0, 0.5])
def test_a_wing_beat_overrules_the_detector(flights, numbers, scale):
    for video in load_with_frames(str(flights / "val")).videos:
        assert named(video, numbers, scale=scale) == [[GLIDER, FLAPPER]] * 40
    assert named(video, []) == named(video, numbers, link=False) == [[GLIDER, GLIDER]] * 40


def test_a_live_track_is_named_within_a_second(flights, numbers):
    names = named(load_with_frames(str(flights / "val")).videos[0], numbers, live=True)
    assert names[10] == [GLIDER, GLIDER] and names[30:] == [[GLIDER, FLAPPER]] * 10


class BySpeed:
    """For the second class if the object moves, and for the first if not."""

    weights = np.zeros((1, 2))

    def __init__(self, sureness):
        self.sureness = sureness

    def logits(self, traits):
        moves = traits[:, -10] > -1
        return self.sureness * np.c_[~moves, moves]


def names_along(places, sureness=5.0, live=False, voted=GLIDER, unclear=UNCLEAR, fps=30):
    """Of a track with these x, and of a box without a track."""
    names, results = TrackNames(BySpeed(sureness), fps, live, unclear), []
    for number, x in enumerate(places):
        blobs = np.ones(2, BLOB)
        blobs["x"] = x
        boxes = BoxTable.of(number, np.ones((2, 4)), [voted, GLIDER], track=[1, -1])
        results += names.push(blobs, [(number, boxes)])
        assert not live or len(results) == number + 1
    numbers, tables = zip(*results, *names.finish([]), strict=True)
    assert numbers == tuple(range(len(places)))
    assert {boxes.class_id[1] for boxes in tables} == {GLIDER}
    return [boxes.class_id[0] for boxes in tables]


def test_a_recorded_track_keeps_one_name_and_a_live_one_follows_the_evidence():
    places = np.arange(700).clip(max=150)
    assert set(names_along(places)) == {FLAPPER}
    assert names_along(places, live=True)[100::500] == [FLAPPER, GLIDER]


def test_a_track_that_is_unclear_is_called_so_if_the_model_has_a_name_for_that():
    assert set(names_along(range(40), sureness=0.6)) == {UNCLEAR}
    assert set(names_along(range(40), sureness=0.6, unclear=None)) == {FLAPPER}
    assert set(names_along(range(40), sureness=0.6, voted=UNCLEAR)) == {FLAPPER}
    assert set(names_along(range(5), voted=UNCLEAR)) == {UNCLEAR}


def test_a_fast_camera_is_thinned_out():
    assert names_along(range(40), live=True, fps=30).index(FLAPPER) == 15
    assert names_along(range(40), live=True, fps=60).index(FLAPPER) == 30


def relabelled(dataset, change):
    videos = tuple(replace(video, labels=change(video.labels)) for video in dataset.videos)
    return replace(dataset, videos=videos)


def test_labels_need_no_ids(train_set):
    with_ids = relabelled(train_set, lambda labels: replace(labels, track=labels.class_id))
    (own, own_classes), (linked, classes) = (examples_in(d, 1000) for d in (with_ids, train_set))
    assert np.bincount(own_classes).tolist() == np.bincount(classes).tolist() == [20, 20]
    assert np.abs(np.sort(own, axis=0) - np.sort(linked, axis=0)).mean() < 0.1


def test_few_frames_are_spent_on_every_class(train_set):
    first, *others = train_set.videos
    videos = [replace(v, labels=v.labels[v.labels.class_id == GLIDER]) for v in others * 5]
    videos.append(replace(first, labels=first.labels[first.labels.class_id == FLAPPER]))
    _, classes = examples_in(replace(train_set, videos=tuple(videos)), most_frames=80)
    assert np.bincount(classes).tolist() == [5, 5]


@pytest.mark.parametrize(
    "keep", [lambda t: t.frame % 2 == 0, lambda t: t.class_id == GLIDER, lambda t: t.frame < 0]
)
def test_sparse_labels_or_a_missing_class_give_no_namer(train_set, keep):
    assert learn_namer(relabelled(train_set, lambda labels: labels[keep(labels)]), 1000) == []


def test_training_learns_a_namer_and_drops_that_of_other_classes(train_set, numbers):
    cfg = fit_config(load_config("stdnet_st_dense_sky.yaml"), train_set)
    assert numbers == cfg.MODEL.LINKING.NAMER != []
    cfg.SOLVER.NAMER_FRAMES = 0
    assert numbers == fit_config(cfg, train_set).MODEL.LINKING.NAMER
    assert fit_config(cfg, replace(train_set, classes=("a", "b"))).MODEL.LINKING.NAMER == []


@pytest.mark.parametrize("namer", ["[1.0]", "['a']", "[1e999]", "[[1.0]]", "3"])
def test_a_namer_that_does_not_fit_is_refused(namer):
    with pytest.raises(InputError, match=r"MODEL\.LINKING\.NAMER"):
        load_pipeline("stdnet_st_lite_sky", settings=["MODEL.LINKING.NAMER", namer])
