from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from stdnet_d2 import load_config
from stdnet_d2.data import BoxTable, Dataset, Video
from stdnet_d2.data.planes import ZERO, PlaneWindow
from stdnet_d2.data.scenes import Chance
from stdnet_d2.engine.data.dense import build_dense_train_loader
from stdnet_d2.engine.data.dense.real import RealSamples, _tightened
from stdnet_d2.engine.data.dense.sample import MAX_OBJECTS, sample_of
from stdnet_d2.modeling.dense.loss import IGNORED, NAMELESS
from stdnet_d2.video.frame_files import open_frames


def config(*settings):
    small = ["MODEL.DEVICE", "cpu", "INPUT.TRAIN_CROP_SIZE", 64, "DATALOADER.SHUFFLE_BUFFER_MB", 4]
    undegraded = ["INPUT.DENSE.DEGRADED_FRACTION", 0.0, "INPUT.DENSE.ZOOM", 1.4]
    return load_config("stdnet_st_dense.yaml", list(map(str, [*small, *undegraded, *settings])))


def flight(folder, speed=3, labelled=None, size=(120, 80)):
    """A white 6 × 4 px object that crosses a grey ground."""
    boxes = [(10 + speed * n, 30, 6, 4) for n in range(24)]
    for n, box in enumerate(boxes):
        image = cv2.rectangle(np.full((*size[::-1], 3), 90, np.uint8), box, (255,) * 3, -1)
        cv2.imwrite(str(folder / f"{n:03d}.png"), image)
    labels = BoxTable.of(range(24), boxes)[labelled or slice(None)]
    return Video("flight", labels, open_frames(folder), labelled=labelled)


def test_boxes_follow_their_pixels_through_zoom_turns_and_recolouring(tmp_path):
    cfg = config("INPUT.DENSE.ANY_ORIENTATION", True, "INPUT.DENSE.ANY_COLOUR", True)
    torch.manual_seed(0)
    loader = build_dense_train_loader(cfg, Dataset("", ("object",), (flight(tmp_path),), ""))
    polarities, upright = set(), set()
    for batch in islice(loader, 12):
        for planes, objects in zip(batch["planes"].numpy(), batch["objects"].numpy(), strict=True):
            if objects[0, 4] == 0 and objects[0, :4].min() > 0 and objects[0, :4].max() < 64:
                look = planes[..., 0].astype(int) - ZERO
                left, top, width, height = cv2.boundingRect((abs(look) > 112).astype(np.uint8))
                shown = left, top, left + width, top + height
                np.testing.assert_allclose(objects[0, :4], shown, atol=1.1)
                middle = planes[top + height // 2, left + width // 2].astype(int) - ZERO
                assert middle[0] * middle[3:].sum() >= 0  # changes keep the look's sign
                polarities.add(middle[0] > 0)
                upright.add(height > width)
    assert polarities == upright == {False, True}


def test_only_labelled_frames_are_cut_and_they_look_as_at_inference(tmp_path):
    video, cfg = flight(tmp_path, 1, [5, 20], (64, 64)), config("INPUT.DENSE.ZOOMED_FRACTION", 0)
    expected = {}
    for live in False, True:
        window = PlaneWindow(cfg.MODEL.DENSE.DISTANCES, live)
        planes = [p for _, image in video.frames.read() for p in window.push(image)]
        planes += window.finish()
        for frame in 5, 20:
            expected.setdefault(10 + frame, []).append(planes[frame].pixels)
    samples = list(islice(RealSamples(cfg, [video], 2)(Chance(0)), 12))
    assert {sample.objects[0, 0] for sample in samples} == {15, 30}
    for planes, objects in (sample for sample in samples if sample.objects[0, 5] == 1):
        assert any(np.array_equal(planes, option) for option in expected[objects[0, 0]])


@pytest.mark.parametrize("speed, score", [(0, 0.6), (3, 1)])
def test_an_object_that_stands_can_teach_a_lower_score(tmp_path, speed, score):
    samples = RealSamples(config("INPUT.DENSE.STANDING_SCORE", 0.6), [flight(tmp_path, speed)], 24)
    objects = np.array([sample.objects[0] for sample in islice(samples(Chance(0)), 24)])
    assert np.median(objects[objects[:, 4] == 0, 5]) == pytest.approx(score)


def test_a_loose_box_can_be_shrunk_onto_its_object(tmp_path):
    video = flight(tmp_path, 1, [5], (64, 64))
    video.labels.xywh[0] += (-4, -8, 14, 12)
    cfg = config("INPUT.DENSE.TIGHT_BOXES", True, "INPUT.DENSE.ZOOMED_FRACTION", 0)
    sample = next(RealSamples(cfg, [video], 2)(Chance(0)))
    np.testing.assert_allclose(sample.objects[0, :4], (15, 30, 21, 34), atol=0.5)


@pytest.mark.parametrize(("side", "slack"), [(10, 1.5), (50, 2.5)])
def test_on_busy_ground_a_large_box_loses_only_a_few_pixels(side, slack):
    ground = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    box = np.array([4.0, 4, 4 + side, 4 + side])
    np.testing.assert_allclose(_tightened(ground, box) - box, (slack, slack, -slack, -slack))


def test_no_object_of_too_large_a_crowd_is_taught_as_background():
    corners = np.mgrid[0:60:4, 0:60:4].reshape(2, -1).T
    crowd = np.c_[corners, corners + 3, np.zeros(225), np.ones(225)]
    image = np.zeros((64, 64, 3), np.uint8)
    *kept, rest = sample_of(image, [image], crowd, 64).objects
    assert len(kept) == MAX_OBJECTS - 1 and rest[4] == IGNORED
    covered = (crowd[:, :2] >= rest[:2]).all(1) & (crowd[:, 2:4] <= rest[2:4]).all(1)
    assert (covered | (crowd[:, None] == kept).all(2).any(1)).all()


def test_the_zoos_kind_of_samples_need_no_dataset_or_mix_with_one(tmp_path):
    dataset = Dataset("", ("object",), (flight(tmp_path),), "")
    altered = ["INPUT.DENSE.PAINTED_FRACTION", 0.5, "INPUT.DENSE.DEGRADED_FRACTION", 0.5]
    for data, generated in (None, 1), (dataset, 0.5):
        cfg = config("INPUT.DENSE.GENERATED_FRACTION", generated, "SOLVER.MAX_ITER", 16, *altered)
        batch = next(iter(build_dense_train_loader(cfg, data)))
        assert batch["planes"].shape == (32, 64, 64, 8) and batch["objects"].isfinite().all()
        assert (batch["objects"][..., 4] == NAMELESS).sum() > 16


def test_fine_tuning_rehearses_generated_scenes_that_rank_below_the_labels(tmp_path):
    cfg = load_config("stdnet_st_dense_tune.yaml", ["MODEL.DEVICE", "cpu", "SOLVER.MAX_ITER", "32"])
    torch.manual_seed(0)
    loader = build_dense_train_loader(cfg, Dataset("", ("object",), (flight(tmp_path),), ""))
    objects = torch.cat([batch["objects"] for batch in islice(loader, 4)]).flatten(0, 1)
    labelled, generated = (objects[objects[:, 4] == kind, 5] for kind in (0, NAMELESS))
    assert len(generated) > 10 and generated.max() < labelled.min()
