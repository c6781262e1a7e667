"""What a trained STDnet-ST does with scenes made for the purpose."""

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, pairwise_iou

from stdnet_d2 import VideoPredictor
from stdnet_d2.data.synthetic import draw_object
from stdnet_d2.engine.data.batches import model_input
from stdnet_d2.errors import InputError
from stdnet_d2.model_zoo import zoo_names
from stdnet_d2.modeling.stdnet.regions import Regions


@pytest.fixture(scope="module")
def predictor(trained):
    return VideoPredictor(trained / "model_final.pth")


def scene(*boxes):
    image = np.random.default_rng(0).normal((85, 118, 105), 2, (96, 128, 3)).astype(np.float32)
    for box in boxes:
        draw_object(image, np.array(box, float), kind=0, opacity=0.9)
    return image.astype(np.uint8)


def assert_one_box_each(instances, *boxes):
    found = instances.pred_boxes[instances.scores > 0.3]
    expected = Boxes([[x, y, x + w, y + h] for x, y, w, h in boxes])
    assert len(found) == len(expected)
    assert pairwise_iou(expected, found.to("cpu")).amax(1).min() > 0.5


@pytest.mark.parametrize("corner", [(0, 40), (118, 40), (60, 0), (60, 86), (0, 0), (118, 86)])
def test_an_object_on_the_frames_border_gives_one_box(predictor, corner):
    predictor.reset()
    assert_one_box_each(predictor(scene((*corner, 10, 10))), (*corner, 10, 10))


@pytest.mark.parametrize("shift", range(1, 6))
def test_an_object_on_another_regions_border_gives_one_box(trained, monkeypatch, shift):
    predictor = VideoPredictor(trained / "model_final.pth", runtime="torch")
    # The object's own region, and two more that slide across it until it lies on their border.
    centres = torch.tensor(
        [[16, 11], [16 + shift, 11], [16, 11 - shift]], device=predictor.model.device
    )
    regions = Regions(centres.new_zeros(3), centres, 8)
    monkeypatch.setattr(predictor.model.rcn, "select", lambda *_: (regions, torch.ones(3)))
    predictor.reset()
    assert_one_box_each(predictor(scene((60, 40, 12, 12))), (60, 40, 12, 12))


@pytest.mark.parametrize("x", range(60, 64))
@pytest.mark.parametrize("step", [(7, 0), (0, 7)])
def test_two_6_px_objects_1_px_apart_give_two_boxes(predictor, x, step):
    boxes = (x, x - 20, 6, 6), (x + step[0], x - 20 + step[1], 6, 6)
    predictor.reset()
    assert_one_box_each(predictor(scene(*boxes)), *boxes)


def test_a_frame_depends_on_its_past_and_not_on_its_future(predictor, val_frames):
    def scores(frames):
        return [instances.scores.tolist() for instances in predictor.detect_video(frames)]

    original = scores(val_frames[:5])
    assert scores([*val_frames[:4], val_frames[9][::-1]])[:4] == original[:4]
    assert scores([val_frames[9][::-1], *val_frames[1:5]])[1] != original[1]


def test_calls_equal_whole_video_detection_and_reset_forgets(predictor, val_frames):
    expected = list(predictor.detect_video(val_frames[:4]))
    predictor(val_frames[7])
    predictor.reset()
    for frame, wanted in zip(val_frames, expected, strict=False):
        found = predictor(frame)
        assert torch.equal(found.scores, wanted.scores)
        found.scores.zero_()  # what the caller does with a result must not reach the next one


def test_boxes_of_a_shrunk_frame_come_back_at_its_native_size(predictor):
    cfg = predictor.cfg.clone()
    cfg.INPUT.MAX_FRAME_SIDE = 128
    doubled = scene((60, 40, 12, 12)).repeat(2, axis=0).repeat(2, axis=1)
    assert_one_box_each(VideoPredictor(cfg)(doubled), (120, 80, 24, 24))


def test_the_tuned_model_gives_the_plain_models_boxes(predictor, val_frames):
    outputs = []
    for precision in ("plain", "fp32"):
        cfg = predictor.cfg.clone()
        cfg.TEST.PRECISION = precision
        with torch.no_grad():
            outputs.append(VideoPredictor(cfg).model([model_input(val_frames[0], "RGB")])[0])
    plain, tuned = (output["instances"] for output in outputs)
    assert len(plain) > 3
    torch.testing.assert_close(tuned.pred_boxes.tensor, plain.pred_boxes.tensor, atol=1e-2, rtol=0)
    torch.testing.assert_close(tuned.scores, plain.scores, atol=1e-3, rtol=0)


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
