import av
import numpy as np
import pytest

from stdnet_d2.data.frames import open_frames
from stdnet_d2.data.video_writer import video_writer
from stdnet_d2.errors import InputError

LENGTH = 90


def encode(path, codec, options=None):
    noise = np.random.default_rng(0).integers(0, 256, (48, 64 + LENGTH, 3), np.uint8)
    container_options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, 30, options, width=64, height=48, gop_size=12)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for t in range(LENGTH):
            frame = av.VideoFrame.from_ndarray(noise[:, t : t + 64].copy(), "bgr24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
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
        (".ts", "libx264", None),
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
