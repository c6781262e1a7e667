import av
import cv2
import numpy as np
import pytest

from stdnet_d2.data.frames import open_frames
from stdnet_d2.data.video_writer import video_writer
from stdnet_d2.errors import InputError

LENGTH = 90


def encode(path, codec, options=None, skipped_packets=0):
    noise = np.random.default_rng(0).integers(0, 256, (48, 64 + LENGTH, 3), np.uint8)
    container_options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, 30, options, width=64, height=48, gop_size=12)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        images = (noise[:, t : t + 64].copy() for t in range(LENGTH))
        frames = [av.VideoFrame.from_ndarray(image, "bgr24") for image in images]
        packets = [packet for frame in [*frames, None] for packet in stream.encode(frame)]
        container.mux(packets[skipped_packets:])
    return path


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        (".mp4", "libx264", None),
        (".mp4", "libx264", {"x264-params": "open-gop=1:bframes=3:b-adapt=0"}),
        (".mkv", "libx264", None),
        (".mov", "libx265", {"x265-params": "log-level=none"}),
        (".avi", "libx264", None),
        (".avi", "mjpeg", None),
        (".avi", "mpeg4", None),
        (".ts", "libx264", None),
        (".ts", "mpeg2video", {"bf": "2"}),
        (".mpg", "mpeg2video", None),
    ],
)
def test_reading_at_random_equals_reading_in_order(tmp_path, suffix, codec, options):
    frames = open_frames(encode(tmp_path / f"vidéo 1{suffix}", codec, options))
    in_order = dict(frames.read())
    assert list(in_order) == list(frames.indices) == list(range(LENGTH))
    for start in range(LENGTH - 3):
        found = dict(frames.read([start, start + 3]))
        assert list(found) == [start, start + 3]
        assert all(np.array_equal(image, in_order[index]) for index, image in found.items())


@pytest.mark.parametrize(
    ("suffix", "codec"), [(".mp4", "libx264"), (".mkv", "libx264"), (".avi", "mjpeg")]
)
def test_a_cut_off_video_gives_its_first_frames_and_then_an_error(tmp_path, suffix, codec):
    path = encode(tmp_path / f"cut{suffix}", codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    read = []
    with pytest.raises(InputError, match=f"cut{suffix}"):
        read.extend(open_frames(path).read())
    assert 10 < len(read) < LENGTH


def test_odd_sizes_are_written_padded(tmp_path):
    with video_writer(tmp_path / "odd.mp4", (33, 21), 29.97) as write:
        write(np.full((21, 33, 3), 200, np.uint8))
    frames = open_frames(tmp_path / "odd.mp4")
    assert (frames.size, round(frames.fps, 2)) == ((34, 22), 29.97)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_recording_that_starts_between_keyframes_numbers_its_frames_one_way(tmp_path, suffix):
    options = {"x264-params": "scenecut=0"}
    frames = open_frames(encode(tmp_path / f"late{suffix}", "libx264", options, skipped_packets=5))
    in_order = dict(frames.read())
    assert list(in_order) == list(frames.indices) == list(range(LENGTH - 12))
    assert np.array_equal(dict(frames.read([40]))[40], in_order[40])


def test_16_bit_thermal_frames_keep_their_contrast(tmp_path):
    raw = np.full((16, 16), 7700, np.uint16)
    raw[4, 4], raw[8, 8] = 7900, 7740
    cv2.imwrite(str(tmp_path / "1.png"), raw)
    with av.open(str(tmp_path / "raw.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, width=16, height=16, pix_fmt="gray16le")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(raw, "gray16le")) + stream.encode())
    for name in ("1.png", "raw.mkv"):
        ((_, image),) = open_frames(tmp_path / name).read()
        assert image[[0, 4, 8], [0, 4, 8]].tolist() == [[0] * 3, [255] * 3, [51] * 3]
