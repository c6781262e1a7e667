"""`detect` on recorded footage."""

import errno
import json
import resource
import shutil
import signal
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from stdnet_d2.cli import main
from stdnet_d2.data import RESULT_FORMATS, Dataset, Video, read_results
from stdnet_d2.errors import InputError
from stdnet_d2.inference.sinks.folder import claim
from stdnet_d2.video.frame_files import open_frames
from stdnet_d2.video.video_file import VideoFile
from stdnet_d2.video.video_writer import video_writer

FORMATS = [name for name in RESULT_FORMATS if name != "motchallenge"]  # that one needs tracks


def run(*arguments):
    main([str(argument) for argument in arguments])


@pytest.fixture
def detect(stub_model, tmp_path):
    def call(*arguments, output=tmp_path / "out"):
        run("detect", *arguments, "--output", output)
        return output

    return call


def clip(path, length=8, level=9, size=(33, 21), step=1, **options):
    with video_writer(path, size, 25, **options) as write:
        for index in range(length):
            write(np.full((*size[::-1], 3), level + step * index, np.uint8))
    return path


def outputs(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def found(folder, size=(34, 22)):
    """Also from formats that need their frames' size."""
    names = {Path(name).stem for name in outputs(folder)}
    videos = tuple(Video(name, None, stated_size=size) for name in names)
    return read_results(folder, Dataset("", ("drone",), videos, "mot"))


@contextmanager
def no_file_over(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_video_and_its_frames_give_the_same_file(fixed_weights, clips, val_frames, tmp_path):
    (tmp_path / "frames").mkdir()
    for index, image in enumerate(val_frames, 1):
        cv2.imwrite(str(tmp_path / f"frames/{index}.png"), image)
    inputs = clips / "val/videos/clip01.mp4", tmp_path / "frames"
    run("detect", *inputs, "--model", fixed_weights, "--runtime", "torch", "--output", tmp_path)
    assert (tmp_path / "frames.txt").read_text() == (tmp_path / "clip01.txt").read_text() != ""


def test_the_models_flags_reach_the_pipeline(detect, stub_model, tmp_path, monkeypatch):
    given = {}

    def load(model, **options):
        given.update(options)
        return stub_model.load_pipeline(model, **options)

    monkeypatch.setattr("stdnet_d2.cli.detect.load_pipeline", load)
    flags = "--device cpu --scale 0.5 --set A 1 --set B 2 --no-link --live --fps 5 --render"
    output = detect(clip(tmp_path / "a.mp4"), *flags.split())
    settings = ["A", "1", "B", "2"]
    assert given == dict(runtime=None, device="cpu", scale=0.5, settings=settings, link=False)
    assert stub_model.live and VideoFile(output / "a.mp4").fps == read_results(output).fps["a"] == 5


@pytest.mark.parametrize("flags", ["--fps 0", "--fps nan", "--timeout -1", "--score-threshold 30"])
def test_a_senseless_number_is_refused(detect, flags):
    with pytest.raises(SystemExit, match=flags):
        detect("a.mp4", *flags.split())


@pytest.mark.parametrize("link", [True, False])
def test_only_believed_boxes_are_drawn_and_exported(
    detect, stub_model, tmp_path, monkeypatch, link
):
    stub_model.settings, stub_model.scores = replace(stub_model.settings, link=link), (0.9, 0.1)
    drawn, path = [], clip(tmp_path / "a.mp4", 30, size=(64, 48), step=0)

    def paint(_, image, boxes):
        drawn.append(boxes.xywh[:, 1].round().tolist())
        return image

    monkeypatch.setattr("stdnet_d2.reports.drawing.Painter.__call__", paint)
    boxes = read_results(detect(path, "--render"))["a"]
    assert len(boxes) == 60 and ((boxes.track >= 0) == (link & (boxes.xywh[:, 1] < 9))).all()
    assert drawn == [[2]] * 30
    for format in ["cvat", "motchallenge"][: 1 + link]:
        output = detect(path, "--format", format, output=tmp_path / format)
        assert len(outputs(output)) == 1
        assert read_results(output)["a"].xywh[:, 1].round().tolist() == [2] * 30
    assert len(read_results(detect(path, "--score-threshold", 0.6))["a"]) == 30
    with pytest.raises(SystemExit, match="holds tracks alone"):
        detect(path, "--format", "motchallenge", "--no-link")


@pytest.mark.parametrize("format", FORMATS)
def test_bad_inputs_cost_only_what_is_lost(detect, tmp_path, capsys, format):
    (tmp_path / "empty.avi").touch()
    cut = clip(tmp_path / "cut.mp4", 30)
    cut.write_bytes(cut.read_bytes()[:-150])
    bad = [tmp_path / name for name in ("missing.mp4", "empty.avi", "cut.mp4")]
    good = clip(tmp_path / "vol à 2.mov")
    for _ in range(2):  # a damaged input never counts as done
        with pytest.raises(SystemExit, match="3 of 4 inputs failed"):
            detect(*bad, good, "--format", format, "--render")
    errors = capsys.readouterr().err
    assert all(f"error: {path}: " in errors for path in bad)
    results = found(tmp_path / "out")
    assert len(results["vol à 2"]) == 8 and len(outputs(tmp_path / "out")) == 4
    assert 10 < len(results["cut"]) == len(VideoFile(tmp_path / "out/cut.mp4").indices) < 30


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        cv2.error("(-4:Insufficient memory) Failed to allocate 99 bytes"),
        Exception("Status Message: std::bad_alloc"),
    ],
)
def test_running_out_of_memory_costs_one_input(detect, stub_model, tmp_path, capsys, error):
    def fail_once(count):
        if count == 3:
            raise error

    stub_model.on_frame = fail_once
    with pytest.raises(SystemExit, match="1 of 2 inputs failed"):
        detect(clip(tmp_path / "a.mp4"), clip(tmp_path / "b.mp4"))
    assert "a.mp4: out of memory" in capsys.readouterr().err
    assert [len(boxes) for boxes in read_results(tmp_path / "out").values()] == [2, 8]


@pytest.mark.parametrize("format", ["mot", "coco", "cvat"])
def test_a_full_disk_keeps_the_rows_so_far_and_a_later_run_finishes(detect, tmp_path, format):
    path = clip(tmp_path / "a.mp4", 200)
    with pytest.raises(SystemExit, match="1 of 1"), no_file_over(2000):
        detect(path, "--format", format)
    frames = read_results(tmp_path / "out")["a"].frame.tolist()
    assert 10 < len(frames) < 200 and frames == list(range(len(frames)))
    assert len(read_results(detect(path, "--format", format))["a"]) == 200


def test_a_render_that_fills_the_disk_costs_only_the_movie(detect, tmp_path, capsys):
    paths = clip(tmp_path / "a.mp4"), clip(tmp_path / "b.mp4", 2)
    with pytest.raises(SystemExit, match="2 of 2 inputs failed"), no_file_over(1000):
        detect(*paths, "--render")
    assert f"{tmp_path}/out/a.mp4: cannot write this video" in capsys.readouterr().err
    assert outputs(tmp_path / "out") == ["a.txt", "b.txt"]
    assert [len(boxes) for boxes in read_results(tmp_path / "out").values()] == [8, 2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_keeps_what_was_found(detect, stub_model, tmp_path, number, request):
    # The tests themselves may run under nohup.
    request.addfinalizer(partial(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, print)))
    stub_model.on_frame = lambda count: count == 5 and signal.raise_signal(number)
    paths = clip(tmp_path / "a.mp4", 60), clip(tmp_path / "b.mp4")
    with pytest.raises(SystemExit, match="130"):
        detect(*paths, "--render")
    output = tmp_path / "out"
    assert outputs(output) == ["a.mp4", "a.txt"]
    frames = read_results(output)["a"].frame.tolist()
    assert 5 <= len(frames) < 60 and frames == list(VideoFile(output / "a.mp4").indices)
    assert len(read_results(detect(*paths, "--render"))["a"]) == 60


def test_an_interrupted_second_run_leaves_the_whole_results(detect, stub_model, tmp_path):
    output = detect(clip(tmp_path / "a.mp4", 60), "--render")
    stub_model.on_frame = lambda count: count == 63 and signal.raise_signal(signal.SIGINT)
    with pytest.raises(SystemExit, match="130"):
        detect(tmp_path / "a.mp4", "--render", "--live")
    assert len(read_results(output)["a"]) == len(VideoFile(output / "a.mp4").indices) == 60


def test_a_re_run_skips_only_what_is_done(detect, stub_model, tmp_path):
    def frames_run(*flags):
        stub_model.frames = 0
        detect(tmp_path / "in", "--model", tmp_path / "my.pth", *flags)
        return stub_model.frames

    clip(tmp_path / "in/a.mp4", 3), clip(tmp_path / "in/b.mp4", 5)
    (tmp_path / "my.pth").write_text("weights")
    assert [frames_run(), frames_run()] == [8, 0]
    (tmp_path / "out/a.txt").unlink()
    assert frames_run() == 3
    (tmp_path / "my.pth").write_text("Weights")
    assert frames_run() == 8
    for flags in "--scale 2", "--set A 1", "--fps 9", "--live", "--format uavdt", "--render":
        assert [frames_run(*flags.split()), frames_run(*flags.split())] == [8, 0]


def test_detect_overwrites_neither_its_input_nor_labels(detect, tmp_path, capsys):
    video = clip(tmp_path / "videos/a.mp4")
    for name in "rows/a.txt", "yolo/a/000001.txt":
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("0 .5 .5 .1 .1")
    before = {path: path.is_dir() or path.read_bytes() for path in tmp_path.rglob("*")}
    for folder, flag in ("videos", "--render"), ("rows", "--live"), ("yolo", "--format=yolo"):
        with pytest.raises(SystemExit, match="1 of 1"):
            detect(video, flag, output=tmp_path / folder)
        assert "would be overwritten" in capsys.readouterr().err
    assert before == {path: path.is_dir() or path.read_bytes() for path in tmp_path.rglob("*")}


@pytest.mark.parametrize(("format", "edited"), [("mot", "a.txt"), ("yolo", "a/000002.txt")])
def test_corrected_results_are_not_replaced(detect, tmp_path, capsys, format, edited):
    for fps in 1, 2:
        path = detect(clip(tmp_path / "a.mp4"), "--format", format, "--fps", fps) / edited
    path.write_text("7" + path.read_text()[1:])
    with pytest.raises(SystemExit):
        detect(tmp_path / "a.mp4", "--format", format)
    assert "has been edited" in capsys.readouterr().err and path.read_text()[0] == "7"


def test_a_later_run_replaces_only_the_same_videos_results(detect, tmp_path):
    output = detect(clip(tmp_path / "monday/a.mp4", 3))
    for _ in range(2):
        detect(clip(tmp_path / "friday/a.mp4", 4))
    detect(clip(tmp_path / "friday/a.mp4", 5))  # a camera reuses its file names
    detect(shutil.move(tmp_path / "monday/a.mp4", tmp_path), "--live")
    lengths = {name: len(boxes) for name, boxes in read_results(output).items()}
    assert lengths == {"a": 3, "friday_a": 4, "friday_a_2": 5}
    (output / "a.txt").unlink()
    assert len(read_results(detect(clip(tmp_path / "sunday/a.mp4", 6)))["a"]) == 6


def test_a_name_that_another_run_is_writing_is_left_to_it(detect, tmp_path):
    with claim(tmp_path / "out", ["cam"], "other footage", [".txt"]) as other:
        (other.workspace / "cam.txt").write_text("theirs")
        output = detect(clip(tmp_path / "yard/cam.mp4"))
        other.publish()
    assert outputs(output) == ["cam.txt", "yard_cam.txt"]
    assert (output / "cam.txt").read_text() == "theirs"
    with pytest.raises(InputError, match="another input"), claim(output, ["cam"], "", [".txt"]):
        pass


@pytest.mark.parametrize("step", ["touch", "replace", "unlink"])
def test_a_crash_while_publishing_blocks_no_later_run(detect, tmp_path, monkeypatch, step):
    def crash(*_, **__):
        raise OSError(errno.EIO, "crashed")

    detect(path := clip(tmp_path / "a.mp4"), "--score-threshold", 1)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, step, crash)
        detect(path)
    assert len(read_results(detect(path))["a"]) == 8


def test_runs_at_once_keep_all_their_results(start_detect, tmp_path):
    for place in range(2):
        for number in range(6):
            clip(tmp_path / f"{place}/cam{number}.mp4", 1 + 6 * place + number)
    folders = [tmp_path / name for name in "010"]
    runs = [start_detect(folder, "--output", tmp_path / "out") for folder in folders]
    assert [process.wait() for process in runs] == [0, 0, 0]
    assert sorted(map(len, read_results(tmp_path / "out").values())) == list(range(1, 13))


@pytest.mark.parametrize("names", [("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS")])
def test_two_processes_give_one_processs_files(detect, stub_model, tmp_path, monkeypatch, names):
    for number, name in enumerate(["x/a", "x/b", "x/c", "y/a", "y/d"]):
        clip(tmp_path / f"{name}.mp4", 2 + number)
    inputs = tmp_path / "x", tmp_path / "y"
    alone, counts = detect(*inputs, output=tmp_path / "alone"), []
    monkeypatch.setenv(names[1], "2")
    for rank in "10":
        monkeypatch.setenv(names[0], rank)
        counts.append(len(outputs(shared := detect(*inputs))))
    assert counts == [2, 5] and stub_model.frames == 2 * 20 and outputs(shared) == outputs(alone)
    assert all((alone / n).read_text() == (shared / n).read_text() for n in outputs(alone))


def test_under_torchrun_a_failure_waits_for_the_others(start_detect, wait_until, tmp_path):
    (tmp_path / "out/.records").mkdir(parents=True)
    inputs = tmp_path / "missing.mp4", clip(tmp_path / "a.mp4"), "--output", tmp_path / "out"
    with FileLock(tmp_path / "out/.records/.process-1.lock"):
        first = start_detect(*inputs, TORCHELASTIC_RUN_ID="1", RANK="0", WORLD_SIZE="2")
        wait_until((tmp_path / "out/a.txt").exists)
        with pytest.raises(subprocess.TimeoutExpired):
            first.wait(1)
    assert first.wait() == 1


def test_a_batch_script_without_srun_does_all_the_work(detect, tmp_path, monkeypatch):
    for name, value in {"ENVIRONMENT": "BATCH", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}.items():
        monkeypatch.setenv(name, value)
    assert len(outputs(detect(clip(tmp_path / "a.mp4"), clip(tmp_path / "b.mp4")))) == 2


def test_nothing_in_a_folder_is_passed_over_in_silence(detect, tmp_path, caplog):
    video = clip(tmp_path / "set/day2/e.mp4")
    (tmp_path / "set/seq").mkdir()
    for name in "preview.png", "seq/1.png":
        cv2.imwrite(str(tmp_path / "set" / name), np.zeros((20, 20), np.uint8))
    assert outputs(detect(tmp_path / "set")) == ["preview.txt", "seq.txt"]
    assert "day2: its videos are read only if" in caplog.text
    for name in "f.MTS", "g.rec", "h", "e.LRF":
        shutil.copy(video, video.with_name(name))
    video.with_name("notes.doc").write_text("no video")
    assert list(read_results(detect(video.parent, output=tmp_path / "two"))) == list("efgh")
    assert "passed over as no video, or as a preview: e.LRF, notes.doc" in caplog.text


def test_photos_are_stills_and_a_stack_is_a_video(detect, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for number, photo in enumerate(
        np.random.default_rng(0).integers(0, 256, (3, 48, 64), np.uint8)
    ):
        cv2.imwrite(str(folder / f"IMG_{number}.png"), photo)
    assert outputs(detect(folder, "--fps", 5, output=tmp_path / "forced")) == ["in.txt"]
    first, *pages = (Image.new("L", (20, 20), level) for level in (1, 2, 3))
    first.save(folder / "stack.tif", save_all=True, append_images=pages)
    output = detect(folder, "--format", "coco")
    lengths = {name: len(boxes) for name, boxes in read_results(output).items()}
    assert lengths == {"IMG_0": 1, "IMG_1": 1, "IMG_2": 1, "stack": 3}
    assert len({json.loads(p.read_text())[0]["image_id"] for p in output.glob("IMG*")}) == 3


def test_awkward_names_get_files_of_their_own(detect, tmp_path):
    source = clip(tmp_path / "in/a.mp4")
    names = ["A.mkv", "in_a.mp4", ".a.mp4", "\xe9.mp4", "e\u0301.mp4", "b" * 250 + ".mp4", "0"]
    copies = [shutil.copy(source, source.parent / name) for name in [*names, "[a-b-c-d]*.mp4"]]
    assert len(read_results(detect(source, *copies))) == 9


def test_a_change_of_size_keeps_yolos_fractions_and_renders(detect, tmp_path):
    parts = [clip(tmp_path / f"{w}.h264", 4, 100, (w, w // 2), 0) for w in (128, 256)]
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    output = detect(tmp_path / "a.h264", "--format", "yolo", "--render")
    widths = [float(path.read_text().split()[3]) for path in sorted(output.glob("a/*.txt"))]
    assert widths == [4 / 128] * 4 + [4 / 256] * 4
    assert len(VideoFile(output / "a.mp4").indices) == 8


def test_a_rendered_video_plays_in_browsers_at_the_true_pace_and_shape(detect, tmp_path):
    times = [0, 0.04, 0.5, 0.52, 2]
    with video_writer(tmp_path / "a.mkv", (643, 401), 25, pixel_aspect=Fraction(40, 33)) as write:
        for seconds in times:
            write(np.zeros((401, 643, 3), np.uint8), seconds)
    path = detect(tmp_path / "a.mkv", "--render") / "a.mp4"
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.sample_aspect_ratio) == ("h264", Fraction(40, 33))
        frames = [(f.format.name, f.width, f.height, f.time) for f in container.decode(stream)]
    assert frames == [("yuv420p", 644, 402, pytest.approx(seconds)) for seconds in times]


def test_render_draws_on_every_frame(detect, tmp_path):
    output = detect(clip(tmp_path / "a.mp4", size=(160, 90)), "--render")
    frames = open_frames(output / "a.mp4")
    zoom = frames.size[0] / 160
    for (_, image), box in zip(frames.read(), read_results(output)["a"].xyxy * zoom, strict=True):
        rows, columns = np.nonzero(image[: round(box[3]) + 4].max(axis=2) > 100)  # on near black
        outline = columns.min(), rows.min(), columns.max(), rows.max()
        assert outline == pytest.approx(box, abs=3)


def test_a_tall_narrow_video_renders(detect, tmp_path):
    output = detect(clip(tmp_path / "a.mp4", 1, size=(150, 4200)), "--render")
    width, height = VideoFile(output / "a.mp4").size
    assert height / width == pytest.approx(28, rel=0.03)


def test_a_terminal_gets_a_progress_bar(detect, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    detect(clip(tmp_path / "a.mp4"))
    assert "0/8" in capsys.readouterr().err


@pytest.mark.parametrize("format", ["mot", "coco", "cvat", "yolo"])
def test_memory_does_not_grow_with_the_video(detect, stub_model, tmp_path, format):
    held = {}
    stub_model.scores = [0.9] * 30
    stub_model.on_frame = lambda count: held.update({count // 100: tracemalloc.get_traced_memory()})
    path = clip(tmp_path / "a.mp4", 150)
    tracemalloc.start()
    try:
        detect(path, "--format", format)
    finally:
        tracemalloc.stop()
    assert held[1][0] - held[0][0] < 50 * 30 * 65 / 2  # half of what those frames' boxes take
