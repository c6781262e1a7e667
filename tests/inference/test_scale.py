"""A detector that is surest of 8 px squares, and learnt them on frames of 160×120."""

import numpy as np
import pytest

from stdnet_d2.errors import InputError

TRAINED = {"trained_frame_size": (160, 120), "link": False}


def scores(pipeline, frames, live=False):
    results = pipeline.run(enumerate(frames), live=live, fps=30, name="gate")
    return np.array([result.boxes.score.max(initial=0) for result in results])


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    ("size", "side", "scale"),
    [((480, 360), 24, "0.333"), ((480, 360), 8, "1"), ((80, 60), 4, "2"), ((640, 120), 16, "0.5")],
)
def test_the_scale_with_the_surer_boxes_is_chosen_and_named(
    squares, film, caplog, size, side, scale, live
):
    found = scores(squares(**TRAINED), film(20, size, side), live)
    assert len(found) == 20 and (found[12 if live else 0 :] > 0.6).all()
    (message,) = caplog.messages
    assert message.startswith(f"gate is {size[0]}×{size[1]}") and f"scale {scale}," in message


def test_a_video_that_starts_empty_is_tried_again(squares, film, caplog):
    frames = [np.zeros((240, 320, 3), np.uint8)] * 100 + film(40, (320, 240)) * 5
    found = scores(squares(**TRAINED), frames)
    assert len(found) == 300 and found[-40:] == pytest.approx(0.9)
    assert "until it finds something" in caplog.messages[0] and "scale 1," in caplog.messages[1]


def test_a_change_of_resolution_in_mid_video_is_followed(squares, film):
    found = scores(squares(**TRAINED), film(5) + film(20, (480, 360), 24))
    assert found == pytest.approx([0.9] * 25)


@pytest.mark.parametrize("values", [{}, {"trained_frame_size": (176, 132)}, TRAINED | {"scale": 1}])
def test_without_a_choice_nothing_is_resized_or_said(squares, film, caplog, values):
    size = (480, 360) if "scale" in values else (160, 120)
    found = scores(squares(**{"link": False, **values}), film(3, size, 16))
    assert found == pytest.approx([0.45] * 3) and not caplog.messages


@pytest.mark.parametrize("values", [{"scale": 0.5}, {"max_frame_side": 80, "scale": 2}])
def test_boxes_come_back_in_the_sources_pixels(squares, film, values):
    (result,) = squares(link=False, **values).run(enumerate(film(1, side=16)), live=True, fps=30)
    assert result.boxes.xywh.tolist() == [[32, 32, 16, 16]]
    assert result.boxes.score == pytest.approx([0.9])


def test_a_scale_that_would_fill_the_memory_is_refused(squares, film):
    with pytest.raises(InputError, match="15360×8640"):
        scores(squares(scale=8), film(1, (1920, 1080)))
