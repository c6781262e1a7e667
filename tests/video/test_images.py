import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from stdnet_d2.errors import InputError
from stdnet_d2.video.frame_files import open_frames
from stdnet_d2.video.image_sets import split_images


def scene(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (24, 60), np.uint8)
    return cv2.resize(coarse, (240, 96), interpolation=cv2.INTER_CUBIC)


def split(folder, names, related=True):
    """Images of a panning camera, or each of a scene of its own."""
    folder.mkdir()
    for step, name in enumerate(names):
        view = scene(0 if related else step)[:, 9 * step :][:, :128]
        cv2.imwrite(str(folder / f"{name}.png"), view)
    return {name: list(files) for name, files in split_images(list(folder.iterdir()))}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("f1 f2 f3 f5 f6", {"in": [0, 1, 2, 4, 5]}),
        ("f0 f15 f30", {"in": [0, 15, 30]}),
        ("f1 f2 f3 cover", {"in": [0, 1, 2], "cover": [0]}),
        ("a_1 a_2 b_1 b_2", {"a": [0, 1], "b": [0, 1]}),
        ("clip1_001 clip1_002 clip2_004 clip2_005", {"clip1": [0, 1], "clip2": [3, 4]}),
        ("10-00-58 10-00-59 10-01-00 10-01-01", {"in": [0, 1, 2, 3]}),
        ("20270314_235958 20270314_235959 20270315_000000", {"in": [0, 1, 2]}),
        ("1700000000.5 1700000001.0 1700000001.5", {"in": [0, 1, 2]}),
        ("f3 f40 f47 f200", {"f3": [0], "f40": [0], "f47": [0], "f200": [0]}),
        ("f1 f2 a b c", {"f1": [0], "f2": [0], "a": [0], "b": [0], "c": [0]}),
        ("f1.rf.a f2.rf.a", {"f1.rf.a": [0], "f2.rf.a": [0]}),
    ],
)
def test_names_tell_videos_and_photos_apart(tmp_path, names, expected):
    assert split(tmp_path / "in", names.split()) == expected


def test_unrelated_photos_are_no_video_however_they_are_numbered(tmp_path):
    names = [f"IMG_{number}" for number in range(1, 9)]
    assert split(tmp_path / "in", names, related=False) == {name: [0] for name in names}


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp", ".gif"])
def test_a_file_of_several_pictures_is_a_video(tmp_path, suffix):
    colours = [(200, 10 * index, 0) for index in range(5)]
    first, *rest = (Image.new("RGB", (20, 12), colour) for colour in colours)
    path = tmp_path / f"a{suffix}"
    first.save(path, save_all=True, append_images=rest, duration=100, lossless=True)
    frames = open_frames(path)
    assert [tuple(image[0, 0, ::-1]) for _, image in frames.read()] == colours
    assert tuple(dict(frames.read([3]))[3][0, 0, ::-1]) == colours[3]
    assert (list(frames.indices), frames.fps) == ([0, 1, 2, 3, 4], 30 if suffix == ".tif" else 10)


def test_a_16_bit_stack_equals_its_frames(tmp_path):
    raw = np.random.default_rng(0).integers(7000, 9000, (3, 12, 20), np.uint16)
    cv2.imwritemulti(str(tmp_path / "stack.tif"), list(raw))
    (tmp_path / "frames").mkdir()
    for index, image in enumerate(raw):
        cv2.imwrite(str(tmp_path / f"frames/{index}.tif"), image)
    stack, frames = (dict(open_frames(tmp_path / name).read()) for name in ("stack.tif", "frames"))
    assert len(stack) == 3 and all(np.array_equal(stack[i], frames[i]) for i in frames)
    (tmp_path / "stack.tif").rename(tmp_path / "frames/3.tif")
    with pytest.raises(InputError, match=r"3\.tif: holds several frames"):
        list(open_frames(tmp_path / "frames").read())


@pytest.mark.parametrize("cores", [1, 8])
def test_unreadable_frames_cost_only_themselves(tmp_path, monkeypatch, cores):
    monkeypatch.setattr("stdnet_d2.video.decoding.usable_cores", lambda: cores)
    split(tmp_path / "in", "123456")
    for name in "35":
        (tmp_path / f"in/{name}.png").write_bytes(b"")
    read = []
    with pytest.raises(InputError, match=r"3\.png: not a readable image; 1 more"):
        read.extend(index for index, _ in open_frames(tmp_path / "in").read())
    assert read == [0, 1, 3, 5]


def test_a_tiffs_preview_is_no_frame(tmp_path):
    preview = Image.new("L", (4, 4))
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    Image.new("L", (40, 40)).save(tmp_path / "a.tif", save_all=True, append_images=[preview])
    assert [image.shape for _, image in open_frames(tmp_path / "a.tif").read()] == [(40, 40, 3)]


def test_frame_folders_need_neither_pyav_nor_anything_slow(tmp_path):
    split(tmp_path / "in", ["1", "2"])
    (tmp_path / "in/calibration.bin").touch()
    program = f"""
import sys
sys.modules["av"] = None
from pathlib import Path
import stdnet_d2.cli.detect, stdnet_d2.video.video_writer
from stdnet_d2.video.sources import footage_at, places_in
((name, _, frames),) = footage_at(*places_in(Path({str(tmp_path / "in")!r})))
assert len(list(frames.read())) == 2
assert not sys.modules.keys() & {{"torch", "numba", "scipy", "tqdm"}}
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_long_uneven_series_among_photos_is_no_video(tmp_path):
    picked = np.cumsum([2, 2, 3, 2, 5] * 7)
    names = [f"roof-{number:03}" for number in picked] + [
        f"{a}{b}" for a in "abcdefg" for b in "uvwxyz"
    ]
    for name in names:
        cv2.imwrite(str(tmp_path / f"{name}.png"), scene(0)[:, :128])
    assert len(split_images(list(tmp_path.iterdir()))) == len(names)
