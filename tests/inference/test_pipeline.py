"""The path from frames to results, around a detector of white squares."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from stdnet_d2.errors import InputError
from stdnet_d2.inference import Settings
from stdnet_d2.inference.inputs import prepare
from stdnet_d2.structures import BoxTable

DENSE = {"architecture": "STDnetDense", "plane_distances": (1, 2, 5, 12, 60)}
INPUTS = [{}, {"motion_lags": (1, 4)}, DENSE]


def boxes_of(results):
    return BoxTable.concat([result.boxes for result in results])


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("method", ["tracks", "tubelets"])
def test_each_frame_gets_one_result_in_order(squares, film, method, live):
    numbers = [*range(3, 20), *range(22, 35)]
    frames = film(35)
    numbered = [(number, frames[number]) for number in numbers]
    results = list(squares(link_method=method).run(numbered, live=live, fps=30))
    assert [result.index for result in results] == numbers
    assert all(result.image is None and result.size == (160, 120) for result in results)
    boxes = boxes_of(results)
    assert boxes.frame.tolist() == numbers
    np.testing.assert_allclose(boxes.xywh, [[16 + 2 * t, 16, 8, 8] for t in numbers], atol=1)
    assert set(boxes.track[10:]) == ({1} if method == "tracks" else {-1})


@pytest.mark.parametrize("inputs", INPUTS)
def test_live_results_come_before_the_next_frame_is_taken(squares, film, inputs):
    frames, taken = film(20), []
    source = ((taken.append(t) or t, frame) for t, frame in enumerate(frames))
    pipeline = squares(trained_frame_size=(80, 60), **inputs)
    for t, result in enumerate(pipeline.run(source, live=True, fps=30, keep_images=True)):
        assert taken[-1] == result.index == t and result.image is frames[t]
    assert t == 19


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("inputs", INPUTS)
def test_a_fault_comes_after_all_earlier_results_whatever_their_sizes(squares, film, inputs, live):
    def source():
        yield from enumerate([*film(7), *film(8, (97, 33)), *film(1, (1, 1))])
        raise InputError("damaged")

    sizes = []
    with pytest.raises(InputError, match="damaged"):
        for result in squares(**inputs).run(source(), live=live, fps=30):
            sizes.append(result.size)
    assert sizes == [(160, 120)] * 7 + [(97, 33)] * 8 + [(1, 1)]


def test_videos_in_several_threads_do_not_mix(squares, film):
    pipeline = squares(motion_lags=(1,))

    def run(side):
        return boxes_of(pipeline.run(enumerate(film(30, side=side)), live=False, fps=30)).xywh

    with ThreadPoolExecutor(3) as pool:
        for side, boxes in zip((4, 8, 12), pool.map(run, (4, 8, 12)), strict=True):
            np.testing.assert_array_equal(boxes, run(side))


@pytest.mark.parametrize("scale", [1.0, 0.5])
def test_the_cameras_motion_and_cuts_reach_the_linker_in_source_pixels(scale):
    noise = np.random.default_rng(0).normal(size=(2, 300, 400, 3)).astype(np.float32)
    first, second = ((128 + 300 * cv2.blur(n, (9, 9))).clip(0, 255).astype(np.uint8) for n in noise)
    frames = [first[:240, 4 * t : 4 * t + 320] for t in range(4)] + [second[:240, :320] // 2]
    inputs = prepare(enumerate(frames), Settings(scale=scale, **DENSE), None, live=False)
    known = [prepared.frame for prepared in inputs]
    assert [frame.cut for frame in known] == [False] * 4 + [True]
    for frame in known[1:4]:
        np.testing.assert_allclose(frame.camera, [[1, 0, -4], [0, 1, 0]], atol=0.2)


def test_only_a_tracking_model_of_several_classes_gains_a_name_for_the_unclear(squares):
    two = {"classes": ("bird", "drone"), "unclear_class": "object"}
    assert squares(**two).classes == ("bird", "drone", "object")
    assert squares(**two, link=False).classes == ("bird", "drone")
    assert squares(unclear_class="object").classes == ("square",)
    assert squares(**two | {"classes": ("object", "bird")}).classes == ("object", "bird")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["INPUT.SCALE"], "pairs"),
        (["SOLVER.BASE_LR", "1"], "takes only TEST.SCORE_THRESHOLD"),
        (["INPUT.MOTION_LAGS", "[1]"], "takes only"),
        (["TEST.SCORE_THRESHOLD", "50"], "cannot be '50'"),
        (["INPUT.SCALE", "nan"], "cannot be"),
        (["INPUT.TRAINED_FRAME_SIZE", "[640]"], "cannot be"),
        (["MODEL.LINKING.ENABLED", "no"], "cannot be"),
        (["MODEL.LINKING.METHOD", "tubelets", "MODEL.LINKING.SUPPRESSION", "True"], "correlation"),
    ],
)
def test_settings_that_cannot_work_are_refused(overrides, message):
    with pytest.raises(InputError, match=message):
        Settings().with_overrides(overrides)
