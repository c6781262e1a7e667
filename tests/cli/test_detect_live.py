"""Streams come from servers that these tests start on loopback, and the camera is a mock."""

import csv
import io
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count, pairwise

import av
import cv2
import numpy as np
import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import read_results
from stdnet_d2.video.addresses import masked
from stdnet_d2.video.video_file import VideoFile

SECRET = "hunter2"


@pytest.fixture
def detect(stub_model, tmp_path, monkeypatch, capfd, caplog):
    """Return the exit status, after checking that the password shows nowhere."""
    monkeypatch.setenv("no_proxy", "*")

    def call(*arguments):
        status = 0
        try:
            main(["detect", *arguments, "--output", str(tmp_path)])
        except SystemExit as exit:
            status = exit.code
        call.said = "".join(capfd.readouterr()) + caplog.text + str(status)
        assert SECRET not in call.said
        for path in tmp_path.iterdir():
            assert SECRET not in path.name and SECRET.encode() not in path.read_bytes()
        assert stub_model.live is not False
        return status

    return call


@pytest.fixture
def serve():
    """Answer a connection with each `handle(file)` in turn, and return the host and port."""
    done = threading.Event()

    def start(*handles, then_hang=False):
        def run():
            with server:
                for handle in handles:
                    with suppress(OSError), server.accept()[0] as peer:
                        handle(peer.makefile("rwb", 0))
                        done.wait(200 * then_hang)

        server = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=run, daemon=True).start()
        return f"127.0.0.1:{server.getsockname()[1]}"

    yield start
    done.set()


def h264(format, length):
    with av.open(data := io.BytesIO(), "w", format) as container:
        options = {"tune": "zerolatency", "qp": "0"}
        stream = container.add_stream("libx264", 25, options, width=224, height=48)
        for index in range(length):
            image = np.full((48, 224, 3), 2 * index, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    return data.getvalue()


def request(peer):
    return b"".join(iter(lambda: peer.readline().strip(b"\r\n") + b" ", b" ")).decode()


def http(body, headers=b""):
    def handle(peer):
        request(peer)
        peer.write(b"HTTP/1.0 200 OK\r\n" + headers + b"\r\n" + body)

    return handle


def download(body):
    return http(body, b"Content-Length: %d\r\n" % len(body))


@contextmanager
def rtsp_camera(port, folder):
    """A real RTSP server that wants a password, and a thread that sends it video."""
    config = f"""
        {{rtspAddress: "127.0.0.1:{port}", rtspTransports: [tcp], logLevel: error, rtmp: false,
        hls: false, webrtc: false, srt: false, paths: {{main: {{}}}}, authInternalUsers:
        [{{user: admin, pass: {SECRET}, permissions: [{{action: publish}}, {{action: read}}]}}]}}"""
    (folder / "server.yml").write_text(config.strip())
    address = f"rtsp://admin:{SECRET}@127.0.0.1:{port}/main"
    done, is_on_air = threading.Event(), threading.Event()

    def publish():
        while not done.wait(0.05):
            with (
                suppress(av.FFmpegError),  # until the server listens
                av.open(address, "w", "rtsp", options={"rtsp_transport": "tcp"}) as container,
            ):
                options = {"tune": "zerolatency", "g": "5"}
                stream = container.add_stream("libx264", 25, options, width=64, height=48)
                while not done.wait(0.04):
                    image = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "bgr24")
                    container.mux(stream.encode(image))
                    is_on_air.set()

    with subprocess.Popen(["mediamtx", "server.yml"], cwd=folder) as server:
        (sender := threading.Thread(target=publish)).start()
        try:
            assert is_on_air.wait(60)
            yield address
        finally:
            done.set()
            sender.join()
            server.kill()


@pytest.fixture
def camera(monkeypatch):
    """Camera 7 shows each of the given levels in turn."""

    def plug_in(levels):
        class Capture:
            def __init__(self, number):
                assert number == 7
                self.isOpened, self.get, self.release = lambda: True, lambda _: 15.0, lambda: None

            def read(self):
                level = next(levels, None)
                return level is not None, np.full((48, 64, 3), level or 0, np.uint8)

        monkeypatch.setattr(cv2, "VideoCapture", Capture)

    return plug_in


def times(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def interrupt_at(model, frame):
    model.on_frame = lambda count: count == frame and signal.raise_signal(signal.SIGINT)


def found(folder):
    (boxes,) = read_results(folder).values()
    return boxes


def test_a_recording_over_http_loses_no_frame_to_a_slow_model(detect, serve, stub_model, tmp_path):
    stub_model.on_frame = lambda count: time.sleep(0.3 * (count == 1))
    host = serve(download(recording := h264("mpegts", 100)))
    assert detect(f"http://admin:{SECRET}@{host}/{SECRET}?key={SECRET}", "--format", "coco") == 0
    assert found(tmp_path).frame.tolist() == list(range(100))
    with av.open(io.BytesIO(recording)) as container:
        levels = [frame.to_ndarray(format="bgr24")[0, 0, 0] for frame in container.decode(video=0)]
    assert found(tmp_path).xywh[:, 0].tolist() == levels


def test_a_download_that_breaks_off_is_an_error(detect, serve, tmp_path):
    assert detect("http://" + serve(http(h264("mpegts", 100), b"Content-Length: 999999\r\n")))
    assert len(found(tmp_path)) > 90


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="needs mediamtx, from environment.yml")
def test_rtsp_outlasts_its_servers_restart(start_detect, wait_until, tmp_path):
    def notes():
        return [row["note"] for path in output.glob("*.times") for row in times(path)]

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port, output = probe.getsockname()[1], tmp_path / "out"
    with rtsp_camera(port, tmp_path) as address:
        process = start_detect(address, "--render", "--output", output)
        wait_until(lambda: len(notes()) > 10)
    time.sleep(0.5)
    with rtsp_camera(port, tmp_path):
        wait_until(lambda: any("connection was lost" in note for note in notes()[:-10]))
        process.terminate()
        assert process.wait() == 0
    frames = found(output).frame
    assert np.diff(frames).max() > 0.5 * 25  # the gap counts its frames
    assert [int(row["frame"]) - 1 for row in times(*output.glob("*.times"))] == frames.tolist()
    assert len(VideoFile(*output.glob("127.0.0.1-*.mp4")).indices) == len(frames)


def test_a_hang_up_is_a_gap_and_no_end(detect, serve, stub_model, tmp_path):
    def refuse(peer):
        attempts.append(time.monotonic())

    attempts, part = [], http(h264("mpegts", 30))
    interrupt_at(stub_model, 50)
    assert detect("http://" + serve(part, *[refuse] * 3, part)) == 0
    assert all(b - a >= least for (a, b), least in zip(pairwise(attempts), (0.2, 0.4), strict=True))
    frames, rows = found(tmp_path).frame, times(*tmp_path.glob("*.times"))
    assert np.flatnonzero(np.diff(frames) > 1).tolist() == [29] and "hung up" in detect.said
    assert [i for i, row in enumerate(rows) if row["note"].startswith("gap of")] == [30]
    assert abs(datetime.fromisoformat(rows[0]["time"]).timestamp() - time.time()) < 600


def test_a_sender_that_stays_away_fails_after_the_timeout(detect, serve, tmp_path):
    assert detect("http://" + serve(http(h264("mpegts", 30))), "--timeout=2")
    assert "no frame for 2 s (--timeout); the sender hung up" in detect.said
    assert len(found(tmp_path)) == 30


@pytest.mark.parametrize("format", ["mot", "coco", "cvat", "yolo"])
def test_results_and_video_are_there_while_it_runs_and_after_a_kill(
    start_detect, serve, wait_until, tmp_path, format
):
    def frames_in_movie():
        with suppress(StopIteration, ValueError):
            return len(list(VideoFile(next(tmp_path.glob("*.mp4"))).read()))

    host = serve(http(h264("mpegts", 100)), then_hang=True)
    process = start_detect(f"http://{host}", "--render", "--format", format, "--output", tmp_path)
    wait_until(lambda: (frames_in_movie() or 0) > 95)  # demuxer and muxer each hold one back
    process.kill()
    process.wait()
    assert len(found(tmp_path)) >= frames_in_movie() > 95


def test_files_reach_the_disk_while_it_runs(detect, camera, wait_until, monkeypatch, tmp_path):
    synced = set()

    def levels():
        yield from range(5)
        wait_until(lambda: len(synced) >= 4)  # results, their note, times and video
        assert synced == {path.stat().st_ino for path in tmp_path.iterdir()}
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino))
    camera(levels())
    assert detect("7", "--render") == 0


def test_long_runs_roll_over(detect, camera, stub_model, monkeypatch, tmp_path):
    start = datetime(2027, 3, 14, 9, 30).timestamp()
    clock = type("Clock", (), {"monotonic": time.monotonic, "time": count(start, 600).__next__})
    monkeypatch.setattr("stdnet_d2.video.live.time", clock)
    (tmp_path / "camera-7_20270314-103000.txt").write_text("1,-1,99,9,9,9,1,1,-1,-1")
    camera(iter(range(14)))
    interrupt_at(stub_model, 14)
    assert detect("7", "--render") == 0
    levels = {name[-8:]: list(boxes.xywh[:, 0]) for name, boxes in read_results(tmp_path).items()}
    parts = {"4-093000": range(6), "103000_2": range(6, 12), "4-113000": [12, 13], "4-103000": [99]}
    assert levels == {name: list(part) for name, part in parts.items()}
    assert read_results(tmp_path)["camera-7_20270314-113000"].frame.tolist() == [0, 1]
    assert [len(VideoFile(path).indices) for path in sorted(tmp_path.glob("*.mp4"))] == [6, 6, 2]


def test_rendering_leaves_the_last_of_the_disk_to_results(detect, serve, monkeypatch, tmp_path):
    usage, free = shutil.disk_usage(tmp_path), count(2**40, -(2**40) // 8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=next(free)))
    assert detect("http://" + serve(download(h264("mpegts", 30))), "--render")
    assert "rendering stopped: the disk is nearly full" in detect.said
    assert (len(found(tmp_path)), len(VideoFile(*tmp_path.glob("*.mp4")).indices)) == (30, 8)


def test_several_streams_run_at_once(detect, serve, stub_model, tmp_path):
    started = threading.Barrier(3)

    def with_the_others(peer):
        started.wait(60)
        download(h264("mpegts", 20))(peer)

    assert detect(*(f"http://{serve(with_the_others)}" for _ in range(3))) == 0
    assert [len(boxes) for boxes in read_results(tmp_path).values()] == [20] * 3


def test_a_stream_that_goes_silent_times_out_with_its_results(detect, serve, tmp_path):
    host = serve(http(h264("mpegts", 100)), then_hang=True)
    assert detect(f"http://a:{SECRET}@{host}", "--timeout=2")
    assert "no frame for 2 s" in detect.said and len(found(tmp_path)) > 90


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_server_that_never_answers_times_out(detect, serve, tmp_path, scheme):
    host = serve(lambda peer: None, then_hang=True)
    assert detect(f"{scheme}://admin:{SECRET}@{host}/", "--timeout=0.2")
    assert f"{scheme}://{host}: no frame for 0.2 s" in detect.said and not any(tmp_path.iterdir())


def test_errors_do_not_quote_the_address(detect, serve):
    host = serve(http(b"<html>Log in</html>"))
    mistyped = [f"rtps://a:{SECRET}@{host}", f"a:{SECRET}@{host}/main"]
    assert "3 of 3" in detect(f"http://a:{SECRET}@{host}/", *mistyped)
    assert f"http://{host}: cannot read this stream" in detect.said


def test_a_servers_playlist_cannot_name_a_local_file(detect, serve, tmp_path_factory, stub_model):
    (local := tmp_path_factory.mktemp("private") / f"{SECRET}.ts").write_bytes(h264("mpegts", 5))
    body = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile://{local}\n#EXT-X-ENDLIST\n"
    assert detect(f"http://{serve(http(body.encode()))}/a.m3u8") and not stub_model.frames


@pytest.mark.parametrize("rest", ["a:b@c@cam/", "a:12/b@cam", "a:b#c@cam", "cam/?p=a@b", "a:b"])
def test_odd_passwords_stay_hidden(rest):
    assert masked(f"rtsp://{rest}") in ("rtsp://cam", "rtsp://stream")


@pytest.mark.parametrize("name", ["7", "/dev/video7"])
def test_a_camera_skips_what_the_model_is_too_slow_for(detect, camera, stub_model, tmp_path, name):
    first_seen, all_sent = threading.Event(), threading.Event()

    def levels():
        yield 0
        first_seen.wait(60)
        yield from range(1, 200)
        all_sent.set()

    camera(levels())
    stub_model.on_frame = lambda _: (first_seen.set(), all_sent.wait(60))
    assert detect(name, "--render", "--timeout=1") and "stopped giving frames" in detect.said
    boxes = found(tmp_path)
    assert boxes.frame.tolist() == boxes.xywh[:, 0].tolist() == [0, *range(136, 200)]
    assert times(*tmp_path.glob("*.times"))[1]["note"].startswith("gap of 135 frames")
    assert VideoFile(*tmp_path.glob("camera-7_*.mp4")).seconds(1) >= 136 / 15 - 0.001
