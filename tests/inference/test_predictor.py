"""VideoPredictor, with fixed weights of STDnetLite on scenes made for the purpose."""

import numpy as np
import pytest
import torch

from stdnet_d2 import VideoPredictor
from stdnet_d2.engine.detector import resolve_config
from stdnet_d2.errors import InputError
from stdnet_d2.model_zoo import zoo_names
from stdnet_d2.modeling.stdnet.regions import Regions


@pytest.fixture(scope="module")
def predictor(fixed_weights):
    return VideoPredictor(fixed_weights)


def scene(*centres):
    """Warm spots on a cool sky, which is what those weights know."""
    image = np.random.default_rng(0).normal(80, 1, (96, 128))
    rows, columns = np.indices(image.shape) + 0.5
    for x, y in centres:
        image += 150 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 6)
    return image.astype(np.uint8)[..., None].repeat(3, axis=2)


def assert_one_box_each(instances, *centres, tolerance=3):
    found = instances.pred_boxes[instances.scores > 0.3].get_centers()
    assert len(found) == len(centres)
    assert torch.cdist(torch.tensor(centres).float(), found).amin(1).max() < tolerance


@pytest.mark.parametrize("centre", [(5, 40), (123, 40), (60, 5), (60, 91), (5, 5), (123, 91)])
def test_an_object_on_the_frames_border_gives_one_box(predictor, centre):
    predictor.reset()
    assert_one_box_each(predictor(scene(centre)), centre)


@pytest.mark.parametrize("shift", range(1, 6))
def test_an_object_on_another_regions_border_gives_one_box(fixed_weights, monkeypatch, shift):
    predictor = VideoPredictor(fixed_weights, runtime="torch")
    model = predictor.pipeline.detector.model
    # The object's own region, and two more that slide across it until it lies on their border.
    centres = torch.tensor([[16, 11], [16 + shift, 11], [16, 11 - shift]], device=model.device)
    regions = Regions(centres.new_zeros(3), centres, 8)
    monkeypatch.setattr(model.rcn, "select", lambda *_: (regions, torch.ones(3)))
    predictor.reset()
    found = predictor(scene((66, 46)))
    on_object = (found.pred_boxes.get_centers() - torch.tensor([66, 46])).norm(dim=1) < 12
    assert_one_box_each(found[on_object], (66, 46))


@pytest.fixture
def frames():
    return [scene((30 + 3 * t, 40), (90, 70 - 2 * t)) for t in range(10)]


def test_a_call_depends_on_earlier_calls_until_a_reset(predictor, frames):
    def scores(given):
        predictor.reset()
        found = [predictor(frame).scores for frame in given]
        copies = [frame.tolist() for frame in found]
        found[-1].zero_()  # what the caller does with a result must not reach the next one
        return copies

    original = scores(frames)
    assert scores(frames) == original
    assert scores([frames[9], *frames[1:]])[1] != original[1]


def test_a_whole_video_may_come_in_one_array_that_is_filled_anew(predictor, frames):
    def refilled():
        array = np.empty_like(frames[0])
        for frame in frames:
            array[:] = frame
            yield array

    expected = list(predictor.detect_video(frames))
    assert len(expected) == 10 and all((found.track_ids > 0).any() for found in expected)
    for found, wanted in zip(predictor.detect_video(refilled()), expected, strict=True):
        assert torch.equal(found.pred_boxes.tensor, wanted.pred_boxes.tensor)


def test_boxes_of_a_shrunk_frame_come_back_at_its_native_size(fixed_weights):
    cfg = resolve_config(fixed_weights)
    cfg.INPUT.MAX_FRAME_SIDE, cfg.TEST.RUNTIME = 128, "torch"
    doubled = scene((66, 46)).repeat(2, axis=0).repeat(2, axis=1)
    assert_one_box_each(VideoPredictor(cfg)(doubled), (132, 92), tolerance=6)


def test_the_tuned_model_gives_the_plain_models_boxes(fixed_weights, frames):
    cfg, outputs = resolve_config(fixed_weights), []
    for cfg.TEST.PRECISION in ("plain", "fp32"):
        outputs.append(VideoPredictor(cfg)(frames[0]))
    plain, tuned = outputs
    assert len(plain) >= 2
    torch.testing.assert_close(tuned.pred_boxes.tensor, plain.pred_boxes.tensor, atol=1e-2, rtol=0)
    torch.testing.assert_close(tuned.scores, plain.scores, atol=1e-3, rtol=0)


@pytest.mark.parametrize("method", ["tubelets", "tracks"])
def test_linking_by_correlation_takes_frames_with_and_without_objects(
    fixed_weights, frames, method
):
    cfg = resolve_config(fixed_weights)
    cfg.MODEL.LINKING.update(METHOD=method, AFFINITY="correlation", SUPPRESSION=True)
    found = list(VideoPredictor(cfg).detect_video([scene(), *frames, scene(), scene()]))
    assert_one_box_each(found[10], (57, 40), (90, 52))
    assert found[10].has("track_ids") == (method == "tracks") and not len(found[0])
    with pytest.raises(InputError, match="no regions to correlate"):
        VideoPredictor(cfg, runtime="onnxruntime")


@pytest.mark.parametrize("name", zoo_names())
def test_zoo_models_take_frames_of_any_size_in_turn(name):
    predictor = VideoPredictor(name)
    for size in ((1, 1), (5, 300), (97, 33), (97, 33)):
        instances = predictor(np.zeros((*size, 3), np.uint8))
        assert instances.image_size == size and not (instances.scores > 0.5).any()


@pytest.mark.parametrize("frame", [None, np.zeros((8, 8), np.uint8), np.zeros((8, 8, 3))])
def test_other_things_than_frames_are_refused(predictor, frame):
    with pytest.raises(InputError, match="BGR uint8"):
        predictor(frame)
    assert predictor(scene()).image_size == (96, 128)
