import os
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from detectron2.data import transforms as T

from stdnet_d2.data import BoxTable
from stdnet_d2.data.anchors import fit_anchors
from stdnet_d2.data.motion import STILL
from stdnet_d2.data.selection import load_training_set
from stdnet_d2.engine.data.augmenting import augmented
from stdnet_d2.engine.data.batches import SampleLoader
from stdnet_d2.engine.data.crops import Cropper, overlaid
from stdnet_d2.engine.data.sampling import SampleStream
from stdnet_d2.errors import InputError
from stdnet_d2.inference.references import ReferenceSampler, TrainingReferences


@pytest.mark.parametrize("flip", ["horizontal", "vertical", "none"])
@pytest.mark.parametrize("size", [0, 32, 500])
def test_boxes_follow_their_pixels(flip, size):
    rng, image = np.random.default_rng(0), np.zeros((60, 90, 3), np.uint8)
    image[20:28, 50:62] = 255
    labels = BoxTable.of(0, [[50, 20, 12, 8], [5, 5, 7, 0]], class_id=[3, 1])
    for _ in range(100):
        sample = Cropper(size, 0.5, flip)([image, image], labels, rng)
        assert np.array_equal(*sample.images)
        rows, columns = np.nonzero(sample.images[0][..., 0])
        lit = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]] if len(rows) else []
        mostly_there = len(rows) >= 0.6 * 96
        assert sample.boxes.tolist() == (lit if mostly_there else [])
        assert sample.ignored.tolist() == ([] if mostly_there else lit)
        assert sample.classes.tolist() == [3] * mostly_there


@pytest.fixture
def counting_videos(make_files):
    """Frame n has the grey level 20 n, and if n is odd a box at x = n."""
    rows = "".join(f"{n + 1},-1,{n},5,8,8,1,1,1\n" for n in range(1, 12, 2))
    files = {"labels.txt": "a\n", "annotations/file.txt": rows, "annotations/folder.txt": rows}
    folder = {f"videos/folder/{n + 1}.png": 20 * n for n in range(12)}
    root = make_files({**files, **folder, "videos/file.mp4": 12, "labelled.txt": "all"})
    return load_training_set([str(root)]).videos


def number(image):
    return round(image.mean() / 20)


def test_all_frames_are_drawn_with_their_own_labels(counting_videos):
    stream = SampleStream(counting_videos, Cropper(flip="none"), 2**20)
    seen = Counter()
    for sample in islice(stream(np.random.default_rng(0)), 600):
        n = number(sample.images[0])
        assert sample.boxes[:, 0].tolist() == [n] * (n % 2)
        seen[n] += 1
    assert len(seen) == 12 and min(seen.values()) > 25


def test_only_labelled_frames_teach_and_the_others_are_references(counting_videos):
    videos = [replace(video, labelled=[1, 7]) for video in counting_videos]
    stream = SampleStream(videos, Cropper(), 2**22, TrainingReferences(ReferenceSampler(), 3, 2))
    samples = list(islice(stream(np.random.default_rng(0)), 100))
    assert {number(sample.images[0]) for sample in samples} == {1, 7}
    assert {number(image) for sample in samples for image in sample.images} == set(range(12))


def test_a_small_dataset_is_decoded_once(counting_videos, monkeypatch):
    video, decoded = counting_videos[0], []
    stream, read = SampleStream([video], Cropper(16), 2**24), video.frames.read
    monkeypatch.setattr(video.frames, "read", lambda some: decoded.extend(some) or read(some))
    assert len(list(islice(stream(np.random.default_rng(0)), 500))) == 500
    assert sorted(decoded) == list(range(12))


def test_augmentations_change_boxes_and_every_frame_alike():
    image, other = np.zeros((2, 60, 90, 3), np.uint8)
    image[20:28, 50:62] = other[40:48, 50:62] = 200
    kept, labels = image.copy(), BoxTable.of(0, [[50, 20, 12, 8]])
    changes = [T.RandomSaturation(0.2, 0.5), T.RandomFlip(1), T.Resize((120, 180))]
    (first, second), moved = augmented(changes, [image, other], labels)
    assert moved.xywh.tolist() == [[56, 40, 24, 16]] and np.array_equal(image, kept)
    assert first[42:54, 58:78].min() > 190 and np.array_equal(np.roll(first, 40, axis=0), second)


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="counts Linux's file descriptors")
def test_a_workers_batch_costs_one_file_descriptor(counting_videos):
    references = TrainingReferences(ReferenceSampler(), 3, 2)
    stream = SampleStream(counting_videos, Cropper(flip="none"), 2**22, references)
    batches = iter(SampleLoader(stream, 16, workers=1, color_format="RGB"))
    held = [next(batches)]
    before = len(os.listdir("/proc/self/fd"))
    held += islice(batches, 5)
    assert len(os.listdir("/proc/self/fd")) - before <= 5
    for given in held[-1]:
        n = number(given["image"].numpy())
        assert given["instances"].gt_boxes.tensor[:, 0].tolist() == [n] * (n % 2)
        near = [number(image.numpy()) - n for image in given["references"][:3]]
        assert near == list(given["short_distances"])


def test_references_are_as_far_away_as_they_say(counting_videos):
    stream = SampleStream(
        counting_videos, Cropper(), 2**22, TrainingReferences(ReferenceSampler(), 3, 2)
    )
    for sample in islice(stream(np.random.default_rng(0)), 60):
        current, *others = map(number, sample.images)
        assert tuple(n - current for n in others) == sample.distances
        assert len(others) == 5 and max(map(abs, sample.distances[:3])) <= 4


def test_datasets_are_joined_by_class_name(make_files):
    files = {"videos/v.mp4": 2, "annotations/v.txt": "1,-1,1,1,8,8,1,1,1\n"}
    both = {f"{part}/{name}": content for part in "ab" for name, content in files.items()}
    root = make_files({**both, "a/labels.txt": "bird\ndrone\n", "b/labels.txt": "drone\nkite\n"})
    dataset = load_training_set([str(root / "a"), str(root / "b")])
    assert dataset.classes == ("bird", "drone", "kite")
    assert [video.labels.class_id.tolist() for video in dataset.videos] == [[0], [1]]


def test_labels_past_the_videos_end_are_refused(make_files):
    root = make_files(
        {"labels.txt": "a\n", "videos/v.mp4": 2, "annotations/v.txt": "9,-1,1,1,8,8,1,1,1\n"}
    )
    with pytest.raises(InputError, match=r"label on frame 9, but .*v.mp4 ends at frame 2"):
        load_training_set([str(root)])


def test_anchors_find_the_clusters():
    rng, centres = np.random.default_rng(0), np.array([[5, 5], [8, 16], [28, 14]])
    sizes = centres[rng.integers(3, size=900)] * rng.uniform(0.9, 1.1, (900, 2))
    np.testing.assert_allclose(fit_anchors(sizes, 3), centres, rtol=0.03)


def test_a_frame_over_the_size_limit_shrinks_with_its_boxes(counting_videos):
    width, height = counting_videos[0].size
    stream = SampleStream(counting_videos, Cropper(flip="none"), 2**20, max_side=width // 2)
    for sample in islice(stream(np.random.default_rng(0)), 30):
        n = number(sample.images[0])
        assert sample.images[0].shape == (height // 2, width // 2, 3)
        assert sample.boxes.tolist() == [[n / 2, 2.5, n / 2 + 4, 6.5]] * (n % 2)
        assert sample.source.endswith(f" frame {n + 1}")


@pytest.mark.parametrize("box", [(130, 90, 20, 12), (100, 60, 120, 100)], ids=["small", "large"])
def test_far_views_keep_boxes_on_their_pixels_and_motion(box):
    rng, image = np.random.default_rng(0), np.zeros((240, 320, 4), np.uint8)
    x, y, w, h = box
    image[..., 3] = STILL
    image[y : y + h, x : x + w] = 255
    cropper, widths = Cropper(96, 1.0, color_jitter=0.3, far_views=True), []
    for _ in range(100):
        sample = cropper([image], BoxTable.of(0, [box]), rng)
        (crop,), (expected,) = sample.images, [*sample.boxes, *sample.ignored]
        for lit in (crop[..., 0] > 128, crop[..., 3] > 185):
            rows, columns = np.nonzero(lit)
            found = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            np.testing.assert_allclose(found, expected, atol=1.01)
        assert crop[..., 3].min() in (STILL, crop[..., 3].max())  # brightness is no motion
        widths += (sample.boxes[:, 2] - sample.boxes[:, 0]).tolist()
    # Only an object too large for a crop is learnt from afar.
    assert (min(widths) < w / 3) == (w > 96)


def test_an_overlay_holds_the_objects_of_both_scenes():
    rng, samples = np.random.default_rng(0), []
    for x, level in ((4, 40), (20, 120)):
        image = np.full((32, 32, 4), (level, level, level, STILL), np.uint8)
        image[8:12, x : x + 4] += 100
        labels = BoxTable.of(0, [[x, 8, 4, 4]], class_id=x, score=x / 20)
        samples.append(Cropper(flip="none")([image], labels, rng))
    both = overlaid(*samples, rng)
    assert (both.boxes[:, 0].tolist(), both.classes.tolist()) == ([4, 20], [4, 20])
    assert both.scores.tolist() == [0.2, 1.0]
    (image,) = both.images
    assert np.array_equal(np.flatnonzero(image[9, :, 0] > 90), np.r_[4:8, 20:24])
    assert np.array_equal(image[..., 3] != STILL, image[..., 0] > 90)


def test_frames_without_motion_teach_a_lower_score(counting_videos):
    stream = SampleStream(counting_videos, Cropper(), 2**20, motion_lags=[2, 4])
    seen = Counter()
    for sample in islice(stream(np.random.default_rng(0)), 200):
        (image,) = sample.images
        seen.update((bool((image[..., 3:] != STILL).any()), score) for score in sample.scores)
    assert seen.keys() == {(True, 1.0), (False, 0.7)}
