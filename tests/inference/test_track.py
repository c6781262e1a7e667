import cv2
import numpy as np
import pytest

import stdnet_d2
from stdnet_d2.errors import InputError


@pytest.fixture
def folder(film, tmp_path):
    for t, frame in enumerate(film(20)):
        cv2.imwrite(str(tmp_path / f"{t + 1:04d}.png"), frame)
    return tmp_path


def test_a_recording_gives_each_image_with_its_confirmed_tracks(squares, film, folder):
    tracked = list(stdnet_d2.track(folder, squares()))
    assert [frame.index for frame in tracked] == list(range(20))
    for t, (frame, image) in enumerate(zip(tracked, film(20), strict=True)):
        np.testing.assert_array_equal(frame.image, image)
        np.testing.assert_allclose(frame.boxes, [[16 + 2 * t, 16, 24 + 2 * t, 24]], atol=1)
        assert frame.ids.tolist() == [1] and frame.class_names[frame.classes[0]] == "square"


def test_arrays_are_tracked_live_and_weak_boxes_are_left_out(squares, film, folder):
    frames = film(20)
    for frame in frames:
        frame[100:102, 100:102] = 255
    tracked = list(stdnet_d2.track(iter(frames), squares()))
    assert all(frame.image is image for frame, image in zip(tracked, frames, strict=True))
    assert all(frame.ids.tolist() == [1] for frame in tracked[10:])
    unlinked = list(stdnet_d2.track(frames, squares(link=False)))
    assert all(frame.ids.tolist() == [-1] for frame in unlinked)


def test_supervision_counts_a_crossing_and_draws_traces(squares, film):
    sv = pytest.importorskip("supervision")
    line, traces = sv.LineZone(sv.Point(60, 0), sv.Point(60, 120)), sv.TraceAnnotator()
    for frame in stdnet_d2.track([np.zeros((120, 160, 3), np.uint8), *film(35)], squares()):
        detections = frame.to_supervision()
        line.trigger(detections)
        drawn = traces.annotate(frame.image.copy(), detections)
    assert line.in_count + line.out_count == 1 and (drawn != frame.image).any()
    assert detections.tracker_id.tolist() == [1] and detections["class_name"].tolist() == ["square"]


def test_faults_are_raised_by_the_call_or_at_the_frame(squares, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        stdnet_d2.track(tmp_path / "missing.mp4", squares())
    with pytest.raises(InputError, match="fps"):
        stdnet_d2.track([], squares(), fps=0)
    with pytest.raises(InputError, match="BGR uint8"):
        next(stdnet_d2.track([np.zeros((8, 8), np.uint8)], squares()))
