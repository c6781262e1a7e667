import os
import random
import socket
import struct
import zlib
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from stdnet_d2.errors import InputError
from stdnet_d2.video.frame_files import open_frames
from stdnet_d2.video.video_file import VideoFile
from stdnet_d2.video.video_writer import video_writer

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


def write(path, images, codec, pix_fmt, times=None, rotation=0, options=None):
    """Any array that PyAV takes, at 30 frames a second or at the given milliseconds."""
    height, width = images[0].shape[:2]
    source = {(2, 1): "gray", (2, 2): "gray16le", (3, 1): "bgr24", (3, 2): "bgr48le"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 30, options, width=width, height=height)
        stream.codec_context.pix_fmt = pix_fmt
        if rotation:
            stream.set_display_rotation(rotation)
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, source[image.ndim, image.itemsize])
            if times:
                frame.pts, frame.time_base = times[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def pixels(path):
    return np.array([image for _, image in open_frames(path).read()])


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        (".mp4", "libx264", None),
        (".mp4", "libx264", {"x264-params": "open-gop=1:bframes=3:b-adapt=0"}),
        (".mkv", "libx264", None),
        (".mov", "libx265", {"x265-params": "log-level=none"}),
        (".mp4", "libx265", {"x265-params": "log-level=none"}),
        (".mov", "mjpeg", None),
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
@pytest.mark.parametrize("kept", [0.5, 0.85])
def test_a_cut_off_video_gives_its_first_frames_and_then_an_error(tmp_path, suffix, codec, kept):
    path = encode(tmp_path / f"cut{suffix}", codec)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    read = []
    with pytest.raises(InputError, match=f"cut{suffix}: cut off"):
        read.extend(open_frames(path).read())
    assert 10 < len(read) < LENGTH


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", [".mp4", ".MOV", ".mkv"])
def test_an_mp4_has_its_index_first_and_no_other_file_is_asked_to(tmp_path, suffix, caplog):
    with video_writer(path := tmp_path / f"a{suffix}", (32, 32), 30) as write:
        write(np.zeros((32, 32, 3), np.uint8))
    content = path.read_bytes()
    assert suffix == ".mkv" or content.index(b"moov") < content.index(b"mdat")
    assert not caplog.records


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


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "dtype", "depth"),
    [
        ("a.mp4", "libx264rgb", "bgr24", np.uint8, (3,)),
        ("a.avi", "ffv1", "gray", np.uint8, ()),
        ("a.mkv", "ffv1", "gray16le", np.uint16, ()),
        ("a.mov", "png", "rgb48be", np.uint16, (3,)),
    ],
)
def test_a_lossless_video_equals_its_frames(tmp_path, name, codec, pix_fmt, dtype, depth):
    images = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (3, 21, 33, *depth), dtype)
    (folder := tmp_path / "trames é").mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(str(folder / f"{index}.png"), image)
    options = {"qp": "0"} if "264" in codec else None
    video = pixels(write(tmp_path / name, images, codec, pix_fmt, options=options))
    assert (video.shape, video.dtype) == ((3, 21, 33, 3), np.uint8)
    assert np.array_equal(video, pixels(folder))


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_metadata_turns_every_frame(tmp_path, suffix, degrees):
    images = np.zeros((3, 32, 48), np.uint8)
    images[:, :8, :16] = 200
    path = write(tmp_path / f"a{suffix}", images, "libx264", "yuv420p", rotation=degrees)
    assert np.array_equal(pixels(path)[..., 0] > 100, np.rot90(images, degrees // 90, (1, 2)) > 0)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("gaps", [[10, 900, 33, 70], [33] * 9 + [4000], [3000] + [33] * 11])
def test_a_variable_frame_rate_neither_drops_nor_repeats_frames(tmp_path, suffix, gaps):
    times = np.cumsum([0, *gaps, *gaps]).tolist()
    images = [np.full((32, 32), 10 * index, np.uint8) for index in range(len(times))]
    path = write(tmp_path / f"a{suffix}", images, "libx264", "yuv420p", times)
    assert (pixels(path)[:, 0, 0, 0] / 10).round().tolist() == list(range(len(times)))
    assert round(dict(open_frames(path).read([7]))[7][0, 0, 0] / 10) == 7


def test_16_bit_thermal_frames_keep_their_contrast(tmp_path):
    raw = np.full((16, 16), 7700, np.uint16)
    raw[4, 4], raw[8, 8], raw[9, 9] = 9700, 7900, 7500
    cv2.imwrite(str(tmp_path / "1.png"), raw)
    cv2.imwrite(str(tmp_path / "1.tif"), raw.astype(np.int16))
    write(tmp_path / "raw.mkv", [raw], "ffv1", "gray16le")
    for name in ("1.png", "1.tif", "raw.mkv"):
        (image,) = pixels(tmp_path / name)
        assert image[[0, 4, 8, 9], [0, 4, 8, 9]].tolist() == [[v] * 3 for v in (96, 242, 132, 61)]


def test_a_hot_pixel_or_object_leaves_the_rest_of_a_thermal_frame_alone(tmp_path):
    sky = np.linspace(7000, 7600, 64)[:, None] + np.random.default_rng(0).normal(0, 8, (64, 80))
    raw = np.array([sky, sky, sky, sky + 3000], np.uint16)
    raw[1, 3, 3], raw[2, :24, :24] = 65535, 20000
    frames = open_frames(path := write(tmp_path / "raw.mkv", raw, "ffv1", "gray16le"))
    images = pixels(path)
    assert (images[1:3, :, 24:] == images[0, :, 24:]).all()
    assert np.ptp(images[0]) > 45 and np.ptp(images[3]) > 45  # it follows a scene that warms up
    assert all(np.array_equal(next(frames.read([i]))[1], images[i]) for i in (3, 2, 1))


def test_playlists_open_neither_addresses_nor_other_files(tmp_path):
    encode(tmp_path / "other.ts", "mpeg2video")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{}\n#EXT-X-ENDLIST\n"
        for form in (hls, "ffconcat version 1.0\nfile {}\n"):
            for target in ("other.ts", address):
                for name in ("list.mp4", "list.m3u8"):
                    (tmp_path / name).write_text(form.format(target))
                    with pytest.raises(InputError, match=f"{name}: not a video"):
                        pixels(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("FFmpeg would draw these words.\n" * 100)
    os.mkfifo(tmp_path / "pipe.mp4")
    noise = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    (tmp_path / "half.jpg").write_bytes(cv2.imencode(".jpg", noise)[1].tobytes()[:2000])
    for name, cause in {
        "empty.mp4": "the file is empty",
        "notes.txt": "not a video",
        "pipe.mp4": "not an ordinary file",
        "half.jpg": "not a readable image",
    }.items():
        with pytest.raises(InputError, match=f"{name}: {cause}"):
            pixels(tmp_path / name)


@pytest.mark.parametrize("size", [(16_386, 2), (9_000, 9_000), (60_000, 60_000)])
def test_a_huge_frame_is_refused_from_its_header(tmp_path, size):
    png = bytearray(cv2.imencode(".png", np.zeros((2, 2), np.uint8))[1])
    png[16:24] = struct.pack(">II", *size)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    with pytest.raises(InputError, match=r"a\.png: .*past the limit"):
        pixels(tmp_path / "a.png")
    avi = write(tmp_path / "a.avi", [np.zeros((2, 2), np.uint8)], "rawvideo", "gray").read_bytes()
    (tmp_path / "a.avi").write_bytes(
        avi.replace(struct.pack("<II", 2, 2), struct.pack("<II", *size))
    )
    with pytest.raises(InputError, match=r"a\.avi: .*past the limit"):
        pixels(tmp_path / "a.avi")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_damaged_videos_give_frames_or_an_explanation(tmp_path, suffix):
    images = np.random.default_rng(0).integers(0, 256, (6, 16, 16), np.uint8)
    path, chance = write(tmp_path / f"a{suffix}", images, "libx264", "yuv420p"), random.Random(0)
    whole = path.read_bytes()
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        path.unlink()
        path.write_bytes(damaged)
        frames = VideoFile(path)
        try:
            assert frames.fps > 0 and (frames.stated_length or 0) >= 0
            assert all(image.shape[2] == 3 for _, image in frames.read())
            dict(frames.read([4]))
        except InputError as error:
            assert str(path) in str(error)
