"""Streams come from servers that these tests start on loopback, and the camera is a mock."""

import base64
import io
import re
import signal
import socket
import struct
import threading
import time
from contextlib import suppress

import av
import cv2
import numpy as np
import pytest

from stdnet_d2.cli import main
from stdnet_d2.data import read_results
from stdnet_d2.video.live import public_part
from stdnet_d2.video.video_file import VideoFile

SECRET = "hunter2"


@pytest.fixture
def detect(stub_model, tmp_path, monkeypatch, capfd, caplog):
    """Return the exit status, after checking that the password shows nowhere."""
    monkeypatch.setenv("no_proxy", "*")
    stub_model.detect_video = None  # it may look ahead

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
        return status

    return call


@pytest.fixture
def serve():
    """Answer one connection with `handle(file)`, and return the host and port."""
    done = threading.Event()

    def start(handle, then_hang=False):
        def run():
            with suppress(OSError), server, server.accept()[0] as peer:
                handle(peer.makefile("rwb", 0))
                done.wait(20 * then_hang)

        server = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=run, daemon=True).start()
        return f"127.0.0.1:{server.getsockname()[1]}"

    yield start
    done.set()


def h264(format, length):
    with av.open(data := io.BytesIO(), "w", format) as container:
        options = {"tune": "zerolatency", "qp": "0"}
        stream = container.add_stream("libx264", 25, options, width=64, height=48)
        for index in range(length):
            image = np.full((48, 64, 3), 2 * index, np.uint8)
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


def rtsp_camera(peer):
    """Wants a password, then sends H.264 over the same connection."""
    sdp = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
    while asked := request(peer):
        known = base64.b64encode(f"admin:{SECRET}".encode()).decode() in asked
        body = sdp if known and asked.startswith("DESCRIBE") else ""
        head = [
            "RTSP/1.0 " + ("200 OK" if known else "401 No\r\nWWW-Authenticate: Basic realm=a"),
            re.search(r"CSeq: \d+", asked)[0],
            "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1",
            f"Content-Length: {len(body)}",
        ]
        peer.write("\r\n".join([*head, "", body]).encode())
        if asked.startswith("PLAY"):
            break
    frame = 0
    for number, unit in enumerate(re.split(b"\0?\0\0\1", h264("h264", 60))[1:]):
        packet = struct.pack(">BBHII", 0x80, 96, number, 3600 * frame, 1) + unit
        peer.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
        frame += unit[0] & 31 in (1, 5)


def interrupt_at(model, frame):
    model.on_frame = lambda count: count == frame and signal.raise_signal(signal.SIGINT)


def found(folder):
    (boxes,) = read_results(folder).values()
    return boxes


def test_a_recording_over_http_loses_no_frame_to_a_slow_model(detect, serve, stub_model, tmp_path):
    stub_model.on_frame = lambda count: time.sleep(0.3 * (count == 1))
    host = serve(http(recording := h264("mpegts", 100)))
    assert detect(f"http://admin:{SECRET}@{host}/{SECRET}?key={SECRET}", "--format", "coco") == 0
    assert found(tmp_path).frame.tolist() == list(range(100))
    with av.open(io.BytesIO(recording)) as container:
        levels = [frame.to_ndarray(format="bgr24")[0, 0, 0] for frame in container.decode(video=0)]
    assert found(tmp_path).xywh[:, 0].tolist() == levels


def test_a_download_that_breaks_off_is_an_error(detect, serve, tmp_path):
    assert detect("http://" + serve(http(h264("mpegts", 100), b"Content-Length: 999999\r\n")))
    assert len(found(tmp_path)) > 90


def test_ctrl_c_ends_an_rtsp_stream_and_keeps_everything(detect, serve, stub_model, tmp_path):
    interrupt_at(stub_model, 20)
    assert detect(f"rtsp://admin:{SECRET}@{serve(rtsp_camera, True)}/main", "--render") == 0
    assert found(tmp_path).frame.tolist() == list(range(20))
    assert len(VideoFile(*tmp_path.glob("127.0.0.1-*.mp4")).indices) == 20


def test_a_stream_that_goes_silent_times_out_with_its_results(detect, serve, tmp_path):
    assert detect(f"http://a:{SECRET}@{serve(http(h264('mpegts', 100)), True)}", "--timeout=1")
    assert "no frame for 1 s" in detect.said and len(found(tmp_path)) > 90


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
    assert public_part(f"rtsp://{rest}") in ("rtsp://cam", "rtsp://stream")


@pytest.mark.parametrize("name", ["7", "/dev/video7"])
def test_a_camera_skips_what_the_model_is_too_slow_for(
    detect, stub_model, tmp_path, monkeypatch, name
):
    first_seen, all_sent = threading.Event(), threading.Event()

    class Capture:
        def __init__(self, number):
            assert number == 7
            self.levels, self.release = iter(range(200)), all_sent.set
            self.isOpened, self.get = lambda: True, lambda _: 15.0

        def read(self):
            if level := next(self.levels, None):
                first_seen.wait(10)
            return level is not None, np.full((48, 64, 3), level or 0, np.uint8)

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    stub_model.on_frame = lambda _: (first_seen.set(), all_sent.wait(10))
    assert detect(name, "--render") and "camera 7: stopped giving frames" in detect.said
    boxes = found(tmp_path)
    assert boxes.frame.tolist() == boxes.xywh[:, 0].tolist() == [0, *range(136, 200)]
    assert VideoFile(*tmp_path.glob("camera-7_*.mp4")).fps == 15
