import random
import re
from fractions import Fraction

import av
import numpy as np
import pytest

from stdnet_d2.errors import InputError
from stdnet_d2.video import decoding
from stdnet_d2.video.video_file import VideoFile

LENGTH = 96
QUIET = {"x265-params": "log-level=none:crf=15"}


def encode(path, codec, milliseconds=None, rate=30):
    noise = np.random.default_rng(0).integers(0, 64, (LENGTH, 48, 64, 3), np.uint8)
    with av.open(str(path), "w") as container:
        options = QUIET if codec == "libx265" else {}
        stream = container.add_stream(codec, rate, options, width=64, height=48, gop_size=12)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.thread_count = 1
        stream.codec_context.bit_rate = 0 if "x26" in codec else 400_000
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        for index, image in enumerate(noise):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            if milliseconds:
                frame.pts, frame.time_base = milliseconds[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def true_numbers(path):
    """Every frame is other noise, so an unharmed picture tells its own number."""
    numbers = {image.tobytes(): index for index, image in VideoFile(path).read()}
    assert list(numbers.values()) == list(range(LENGTH))
    return numbers


def read_damaged(path, numbers):
    frames = []
    with pytest.raises(InputError, match=re.escape(f"{path}: ")) as fault:
        frames.extend(VideoFile(path).read())
    # A decoder may patch a spoilt frame with the picture before it, so each counts where it is new.
    shown = {image.tobytes(): index for index, image in reversed(frames)}
    assert all(numbers.get(picture, index) == index for picture, index in shown.items())
    return [index for index, _ in frames], str(fault.value)


def spoil(path, whole, start, length, filler=bytes):
    path.write_bytes(whole[:start] + filler(length) + whole[start + length :])


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".mp4", "libx264"),
        (".mkv", "libx264"),
        (".mkv", "libx265"),
        (".webm", "libvpx"),
        (".mov", "mjpeg"),
        (".ts", "libx264"),
        (".avi", "mjpeg"),
        (".avi", "mpeg4"),
    ],
)
def test_frames_keep_their_numbers_past_bad_sectors(tmp_path, monkeypatch, suffix, codec):
    path, chance = encode(tmp_path / f"a{suffix}", codec), random.Random(0)
    whole, numbers = path.read_bytes(), true_numbers(path)
    for filler, cores in (bytes, 1), (chance.randbytes, 1), (bytes, 8):
        monkeypatch.setattr(decoding, "usable_cores", lambda cores=cores: cores)
        start = chance.randrange(len(whole) // 4, len(whole) // 2)
        spoil(path, whole, start, len(whole) // 8, filler)
        indices, message = read_damaged(path, numbers)
        assert indices[-1] == LENGTH - 1 and len(indices) < LENGTH
        first_lost = min(set(range(LENGTH)) - set(indices))
        assert re.search(rf"damaged; lost frames: {first_lost + 1}\b", message)
        assert VideoFile(path).indices[-1] == LENGTH - 1
        assert numbers[dict(VideoFile(path).read([90]))[90].tobytes()] == 90
        with pytest.raises(InputError, match=f"no frame {first_lost + 1}: it is lost"):
            dict(VideoFile(path).read([first_lost]))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_damage_to_the_first_frames_shifts_none(tmp_path, suffix):
    path = encode(tmp_path / f"a{suffix}", "libx264")
    with av.open(str(path)) as container:
        positions = [packet.pos for packet in container.demux()]
    numbers = true_numbers(path)
    start = positions[0] - 8 * (suffix == ".mkv")
    spoil(path, path.read_bytes(), start, positions[3] - start)
    assert read_damaged(path, numbers)[0][-1] == LENGTH - 1


def test_a_program_stream_keeps_its_numbers_despite_guessed_times(tmp_path):
    path = encode(tmp_path / "a.mpg", "mpeg2video")
    whole, numbers = path.read_bytes(), true_numbers(path)
    spoil(path, whole, len(whole) // 3, len(whole) // 8)
    assert read_damaged(path, numbers)[0][-1] == LENGTH - 1


def test_a_pause_is_no_loss_even_in_a_damaged_file(tmp_path):
    path = encode(tmp_path / "a.mkv", "libx264", [40 * i + 5000 * (i > 4) for i in range(LENGTH)])
    whole, numbers = path.read_bytes(), true_numbers(path)
    spoil(path, whole, len(whole) * 2 // 3, 4096)
    assert read_damaged(path, numbers)[0][-1] == LENGTH - 1


def test_a_transport_stream_that_stops_within_a_packet_is_cut_off(tmp_path):
    path = encode(tmp_path / "a.ts", "libx264")
    whole, numbers = path.read_bytes(), true_numbers(path)
    path.write_bytes(whole[: len(whole) // 376 * 188 + 77])
    assert "cut off after frame" in read_damaged(path, numbers)[1]


def test_recordings_joined_end_to_end_count_on(tmp_path):
    path = encode(tmp_path / "a.ts", "libx264")
    path.write_bytes(path.read_bytes() * 2)
    frames = dict(VideoFile(path).read())
    assert list(frames) == list(VideoFile(path).indices) == list(range(2 * LENGTH))
    assert np.array_equal(dict(VideoFile(path).read([LENGTH + 5]))[LENGTH + 5], frames[5])


def test_a_raw_stream_has_its_own_rate_and_admits_that_it_has_no_clock(tmp_path):
    path = encode(tmp_path / "a.h264", "libx264", rate=12)
    assert VideoFile(path).fps == 12
    whole = path.read_bytes()
    spoil(path, whole, whole.index(b"\0\0\1", len(whole) // 2) + 20, 100, lambda n: b"\xff" * n)
    with pytest.raises(InputError, match="may be off"):
        list(VideoFile(path).read())


@pytest.mark.parametrize(
    ("suffix", "codec", "sound"),
    [
        (".mp4", "libx264", "aac"),
        (".mkv", "libx264", "aac"),
        (".mkv", "libx264", "pcm_s16le"),
        (".webm", "libvpx", "libopus"),
        (".ts", "libx264", "aac"),
        (".m2ts", "libx264", "ac3"),
        (".mpg", "libx264", "mp2"),
        (".avi", "libx264", "pcm_s16le"),
        (".avi", "mjpeg", "mp2"),
        (".flv", "libx264", "aac"),
        (".asf", "wmv2", "wmav2"),
    ],
)
def test_dropped_frames_and_a_longer_sound_track_are_no_damage(tmp_path, suffix, codec, sound):
    chance, path = np.random.default_rng(0), tmp_path / f"a{suffix}"
    shown = np.cumsum(chance.choice([1, 1, 1, 1, 2, 9], 40)).tolist()
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=48, gop_size=12)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        track = container.add_stream(sound, 48_000, layout="mono", bit_rate=64_000)
        for tick in range(shown[-1] + 50):
            samples = av.AudioFrame.from_ndarray(np.zeros((1, 1920), np.int16), "s16", "mono")
            samples.sample_rate, samples.pts = 48_000, 1920 * tick
            container.mux(track.encode(samples))
            if tick in shown:
                image = chance.integers(0, 256, (48, 64, 3), np.uint8)
                frame = av.VideoFrame.from_ndarray(image, "bgr24")
                frame.pts = tick
                container.mux(stream.encode(frame))
        container.mux([*stream.encode(), *track.encode()])
    frames = VideoFile(path)
    assert [index for index, _ in frames.read()] == list(frames.indices) == list(range(40))


@pytest.mark.parametrize(
    ("suffix", "codec", "harms"),
    [
        (".h264", "libx264", "zeros"),
        (".hevc", "libx265", "zeros"),
        (".mjpeg", "mjpeg", "zeros"),
        (".avi", "mjpeg", "zeros noise cut"),
        (".avi", "libx264", "zeros noise cut"),
        (".ts", "libx264", "zeros noise cut"),
        (".flv", "flv", "zeros noise cut"),
        (".flv", "libx264", "zeros noise cut"),
        (".asf", "wmv2", "zeros noise cut"),
        (".webm", "libvpx", "zeros noise cut"),
    ],
)
def test_numbers_are_true_or_the_message_doubts_them(tmp_path, suffix, codec, harms):
    path, chance = encode(tmp_path / f"a{suffix}", codec), random.Random(1)
    whole, numbers = path.read_bytes(), true_numbers(path)
    fillers = {"zeros": bytes, "noise": chance.randbytes, "cut": lambda _: b""}
    for harm in harms.split() * 2:
        start = chance.randrange(len(whole) // 5, len(whole) // 2)
        spoil(path, whole, start, 4096, fillers[harm])
        frames = []
        with pytest.raises(InputError, match=r"damaged|cut off") as fault:
            frames.extend(VideoFile(path).read())
        if "may be off" not in str(fault.value):
            shown = {image.tobytes(): index for index, image in reversed(frames)}
            assert all(numbers.get(picture, index) == index for picture, index in shown.items())
            assert frames[-1][0] == LENGTH - 1


def packets_of(path):
    """Their bytes, and the places of the keyframes."""
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux() if packet.size]
        return [*map(bytes, packets)], [i for i, p in enumerate(packets) if p.is_keyframe]


def assert_doubted(path, parts):
    path.write_bytes(b"".join(parts))
    with pytest.raises(InputError, match="may be off"):
        list(VideoFile(path).read())


def test_h264_shows_by_its_count_that_whole_frames_are_gone(tmp_path):
    packets, keyframes = packets_of(path := encode(tmp_path / "a.h264", "libx264"))
    assert_doubted(path, packets[:2] + packets[7:])
    assert_doubted(path, packets[: keyframes[2]] + packets[keyframes[2] + 1 :])


def test_hevc_shows_by_its_order_that_a_frame_which_no_other_needs_is_gone(tmp_path):
    packets, _ = packets_of(path := encode(tmp_path / "a.hevc", "libx265"))
    unneeded = [i for i, packet in enumerate(packets) if b"\0\0\1\0\1" in packet[:6]]
    gone = unneeded[len(unneeded) // 2]
    assert_doubted(path, packets[:gone] + packets[gone + 1 :])


def test_hevc_that_is_joined_or_starts_and_ends_anywhere_is_not_damaged(tmp_path):
    packets, keyframes = packets_of(path := encode(tmp_path / "a.hevc", "libx265"))
    headers = packets[0].partition(b"\0\0\1\x28")[0]
    for parts in packets * 2, packets[:-7], *([headers, *packets[i:]] for i in keyframes[1:4]):
        path.write_bytes(b"".join(parts))
        assert len(list(VideoFile(path).read())) > LENGTH // 3


def test_the_start_of_one_jpeg_and_the_end_of_another_are_no_picture(tmp_path):
    packets, _ = packets_of(path := encode(tmp_path / "a.mjpeg", "mjpeg"))
    assert_doubted(path, [*packets[:40], packets[40][:-200], packets[43][-50:], *packets[44:]])
