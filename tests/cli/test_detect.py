import json
import shutil
import signal
import sys
import tracemalloc
from functools import partial

import av
import cv2
import numpy as np
import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import RESULT_FORMATS, Dataset, Video, load_dataset, read_results
from stdnet_d2.video.frame_files import open_frames
from stdnet_d2.video.video_file import VideoFile
from stdnet_d2.video.video_writer import video_writer


def run(*arguments):
    main([str(argument) for argument in arguments])


@pytest.fixture
def detect(trained, tmp_path):
    def call(*arguments, output=tmp_path / "out"):
        run("detect", *arguments, "--model", trained / "model_final.pth", "--output", output)
        return output

    return call


@pytest.fixture
def stubbed(stub_model, tmp_path):
    def call(*arguments):
        run("detect", *arguments, "--output", tmp_path / "out")
        return tmp_path / "out"

    return call


def clip(path, length=8, level=9, size=(33, 21)):
    with video_writer(path, size, 25) as write:
        for index in range(length):
            write(np.full((*size[::-1], 3), level + index, np.uint8))
    return path


def outputs(folder):
    return sorted(
        path.name for path in folder.iterdir() if path.name not in (".written", ".sources")
    )


def evaluate(dataset, results, tmp_path, *flags):
    run("evaluate", dataset, results, "--json", tmp_path / "scores.json", *flags)
    return json.loads((tmp_path / "scores.json").read_text())


@pytest.mark.parametrize("format", [name for name in RESULT_FORMATS if name != "uavdt"])
def test_detect_then_evaluate_gives_the_trainers_score(detect, trained, clips, tmp_path, format):
    found = evaluate(clips / "val", detect(clips / "val", "--format", format), tmp_path)
    expected = json.loads((trained / "inference/scores.json").read_text())["bbox"]
    assert found["APxs"] == pytest.approx(expected["APxs"], abs=0.01 * (format == "yolo"))


def test_a_video_and_its_frames_give_the_same_file(detect, clips, val_frames, tmp_path):
    (tmp_path / "frames").mkdir()
    for index, image in enumerate(val_frames, 1):
        cv2.imwrite(str(tmp_path / f"frames/{index}.png"), image)
    output = detect(clips / "val/videos/clip01.mp4", tmp_path / "frames")
    assert (output / "frames.txt").read_text() == (output / "clip01.txt").read_text() != ""


def test_render_draws_on_every_frame_and_the_threshold_applies(detect, clips, val_frames):
    output = detect(clips / "val/videos/clip01.mp4", "--render", "--score-threshold", 0.6)
    assert read_results(output)["clip01"].score.min() >= 0.6
    rendered = [image for _, image in open_frames(output / "clip01.mp4").read()]
    assert len(rendered) == len(val_frames)
    assert all((np.ptp(image, axis=2) > 120).sum() > 100 for image in rendered)  # saturated ink


def test_inputs_with_one_name_get_their_own_files(detect, clips):
    output = detect(clips / "val/videos/clip01.mp4", clips / "train/videos/clip01.mp4")
    first, second = (path.read_text() for path in output.glob("*.txt"))
    assert first != second


def test_a_bad_input_fails_the_command_but_not_the_others(detect, clips, tmp_path, capsys):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(SystemExit, match="1 of 2 inputs failed"):
        detect(tmp_path / "notes.mp4", clips / "val/videos/clip01.mp4")
    assert "notes.mp4" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").glob("[!.]*")] == ["clip01.txt"]


def test_detect_overwrites_neither_its_input_nor_labels(detect, clips, tmp_path):
    dataset = shutil.copytree(clips / "val", tmp_path / "val")
    with pytest.raises(SystemExit, match="would be overwritten"):
        detect(dataset, "--render", output=dataset / "videos")
    with pytest.raises(SystemExit, match="would be overwritten"):
        detect(dataset, output=dataset / "annotations")
    results = detect(dataset, "--render")
    with pytest.raises(SystemExit, match="would be overwritten"):
        run("link", results, "--output", dataset / "annotations")
    assert detect(dataset, "--render") == results  # its own earlier output may be replaced


@pytest.mark.parametrize("format", RESULT_FORMATS)
def test_bad_inputs_cost_only_what_is_lost(stubbed, tmp_path, capsys, format):
    (tmp_path / "empty.avi").touch()
    cut = clip(tmp_path / "cut.mp4", 30)
    cut.write_bytes(cut.read_bytes()[:-150])
    bad = [tmp_path / name for name in ("missing.mp4", "empty.avi", "cut.mp4")]
    with pytest.raises(SystemExit, match="3 of 4 inputs failed"):
        stubbed(*bad, clip(tmp_path / "vol à 2.mov"), "--format", format, "--render")
    errors = capsys.readouterr().err
    assert all(f"error: {path}: " in errors for path in bad)
    videos = tuple(Video(name, None, stated_size=(34, 22)) for name in ("cut", "vol à 2"))
    found = read_results(tmp_path / "out", Dataset("", ("drone",), videos, "mot"))
    assert len(found["vol à 2"]) == 8 and len(outputs(tmp_path / "out")) == 4
    assert 10 < len(found["cut"]) == len(VideoFile(tmp_path / "out/cut.mp4").indices) < 30


@pytest.mark.parametrize(
    "signals", [[signal.SIGINT], [signal.SIGTERM], [signal.SIGHUP], [signal.SIGINT] * 2]
)
def test_an_interrupt_keeps_what_was_found(stubbed, stub_model, tmp_path, signals, request):
    # The tests themselves may run under nohup.
    request.addfinalizer(partial(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, print)))
    stub_model.on_frame = lambda count: count == 5 and [*map(signal.raise_signal, signals)]
    with pytest.raises(SystemExit, match="130"):
        stubbed(clip(tmp_path / "a.mp4"), clip(tmp_path / "b.mp4"), "--render")
    assert outputs(output := tmp_path / "out") == ["a.mp4", "a.txt"]
    frames = list(range(6 - len(signals)))
    assert read_results(output)["a"].frame.tolist() == frames
    assert list(VideoFile(output / "a.mp4").indices) == frames


def test_an_interrupted_second_run_leaves_the_whole_results(stubbed, stub_model, tmp_path):
    output = stubbed(clip(tmp_path / "a.mp4"), "--render")
    stub_model.on_frame = lambda count: count == 11 and signal.raise_signal(signal.SIGINT)
    with pytest.raises(SystemExit, match="130"):
        stubbed(tmp_path / "a.mp4", "--render")
    assert len(read_results(output)["a"]) == len(VideoFile(output / "a.mp4").indices) == 8


@pytest.mark.parametrize(("format", "edited"), [("mot", "a.txt"), ("yolo", "a/000002.txt")])
def test_corrected_results_are_not_replaced(stubbed, tmp_path, format, edited):
    for _ in range(2):
        path = stubbed(clip(tmp_path / "a.mp4"), "--format", format) / edited
    path.write_text("7" + path.read_text()[1:])
    with pytest.raises(SystemExit, match="has been edited"):
        stubbed(tmp_path / "a.mp4", "--format", format)


def test_results_of_the_first_release_are_replaced(stubbed, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.txt").write_text("1,-1,5,5,8,8,0.8,1,-1,-1\n")
    (tmp_path / "out/.written").write_text('{"a.txt": 25}')
    assert len(read_results(stubbed(clip(tmp_path / "a.mp4")))["a"]) == 8


def test_a_fault_in_rendering_costs_only_the_movie(stubbed, tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise av.ExternalError(1, "no encoder")

    monkeypatch.setattr("stdnet_d2.reports.drawing.Painter.__call__", refuse)
    with pytest.raises(SystemExit, match="2 of 2 inputs failed"):
        stubbed(clip(tmp_path / "a.mp4"), clip(tmp_path / "b.mp4", 2), "--render")
    assert "a.mp4: cannot write this video" in capsys.readouterr().err
    assert outputs(tmp_path / "out") == ["a.txt", "b.txt"]
    assert [len(boxes) for boxes in read_results(tmp_path / "out").values()] == [8, 2]


def test_a_tall_narrow_video_renders(stubbed, tmp_path):
    output = stubbed(clip(tmp_path / "a.mp4", 1, size=(150, 4200)), "--render")
    assert VideoFile(output / "a.mp4").size == (150, 4200)


def test_nothing_in_a_folder_is_passed_over_in_silence(stubbed, tmp_path, capsys):
    clip(tmp_path / "set/day2/e.mp4")
    (tmp_path / "set/seq").mkdir()
    for name in "preview.png", "seq/1.png":
        cv2.imwrite(str(tmp_path / "set" / name), np.zeros((20, 20), np.uint8))
    assert outputs(stubbed(tmp_path / "set")) == ["seq.txt", "set.txt"]
    assert "day2: its videos are read only if" in capsys.readouterr().err
    shutil.copy(tmp_path / "set/day2/e.mp4", tmp_path / "set/day2/f.MTS")
    assert {"e.txt", "f.txt"} < set(outputs(stubbed(tmp_path / "set/day2")))


def test_a_mistyped_address_does_not_echo_its_key(capsys):
    with pytest.raises(SystemExit):
        main(["detect", "rtsp:/camera/main?password=secret"])
    message = capsys.readouterr().err
    assert "no such file" in message and "secret" not in message


def test_a_later_run_replaces_only_the_same_videos_results(stubbed, tmp_path):
    output = stubbed(clip(tmp_path / "monday/a.mp4", 3))
    for _ in range(2):
        stubbed(clip(tmp_path / "friday/a.mp4", 4))
    stubbed(clip(tmp_path / "friday/a.mp4", 5))  # a camera reuses its file names
    stubbed(shutil.move(tmp_path / "monday/a.mp4", tmp_path))
    lengths = {name: len(boxes) for name, boxes in read_results(output).items()}
    assert lengths == {"a": 3, "friday_a": 4, "friday_a_2": 5}


def test_awkward_names_get_files_of_their_own(stubbed, tmp_path):
    source = clip(tmp_path / "in/a.mp4")
    names = ["A.mkv", "in_a.mp4", ".a.mp4", "\xe9.mp4", "e\u0301.mp4", "b" * 250 + ".mp4", "0"]
    copies = [shutil.copy(source, source.parent / name) for name in names]
    assert len(read_results(stubbed(source, *copies))) == 8


def test_yolo_results_never_replace_yolo_labels(stubbed, tmp_path):
    (tmp_path / "out/a").mkdir(parents=True)
    (tmp_path / "out/a/000001.txt").write_text("0 .5 .5 .1 .1")
    with pytest.raises(SystemExit, match="would be overwritten"):
        stubbed(clip(tmp_path / "a.mp4"), "--format", "yolo")


def test_a_rendered_video_is_one_that_browsers_play(stubbed, tmp_path):
    (tmp_path / "odd").mkdir()
    for name, size in (("1", (401, 643)), ("2", (50, 50))):
        cv2.imwrite(str(tmp_path / f"odd/{name}.png"), np.zeros(size, np.uint8))
    path = stubbed(tmp_path / "odd", "--render") / "odd.mp4"
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    with av.open(str(path)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        frames = [(f.format.name, f.width, f.height) for f in container.decode(video=0)]
    assert frames == [("yuv420p", 644, 402)] * 2


def test_a_terminal_gets_a_progress_bar(stubbed, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    stubbed(clip(tmp_path / "a.mp4"))
    assert "0/8" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["mot", "coco", "cvat", "yolo"])
def test_memory_does_not_grow_with_the_video(stubbed, stub_model, tmp_path, format):
    held = {}
    stub_model.boxes = 30
    stub_model.on_frame = lambda count: held.update({count // 100: tracemalloc.get_traced_memory()})
    path = clip(tmp_path / "a.mp4", 150)
    tracemalloc.start()
    try:
        stubbed(path, "--format", format)
    finally:
        tracemalloc.stop()
    assert held[1][0] - held[0][0] < 50 * 30 * 65 / 2  # half of what those frames' boxes take


def test_the_shipped_models_find_real_drones(shared_data):
    from stdnet_d2 import VideoPredictor
    from stdnet_d2.linking.tubelets.edges import pairwise_iou
    from stdnet_d2.model_zoo import zoo_names

    videos = load_dataset(shared_data / "halmstad-thermal/val").videos[::4]
    videos = [video for video in videos if (video.labels.frame == 8).any()]
    assert zoo_names() == ["lstt_lite", "stdnet_st_lite"]
    for name in zoo_names():
        predictor, hits = VideoPredictor(name), 0
        for video in videos:
            *_, found = predictor.detect_video(image for _, image in video.frames.read(range(9)))
            labels = video.labels[video.labels.frame == 8].xyxy
            hits += (pairwise_iou(found.pred_boxes.tensor[:1].numpy(), labels) > 0.5).any()
        assert hits > 0.6 * len(videos)


def test_a_usage_error_does_not_echo_a_password(capsys):
    with pytest.raises(SystemExit):
        main(["detect", "a.mp4", "--render", "rtsp://me:secret@camera/main"])
    message = capsys.readouterr().err
    assert "unrecognized" in message and "secret" not in message
