import os
import random
import re

import av
import cv2
import numpy as np
import pytest

from stdnet_d2.data import load_dataset
from stdnet_d2.data.label_fit import checked
from stdnet_d2.errors import InputError


@pytest.fixture
def make_files(tmp_path):
    """Fill a folder from {path: content}. Images are 64×48, in the given grey level; an .mp4 has
    the given number of frames, each 20 levels brighter than the last."""

    def make(contents):
        for name, content in contents.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str | bytes):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            elif path.suffix.lower() == ".mp4":
                _write_video(path, content)
            else:
                cv2.imwrite(str(path), np.full((48, 64, 3), content, np.uint8))
        return tmp_path

    return make


_NOISE = [*'-,;"\n\t\0<>[]{}#&é 09.', "", "nan", "1e999", "null", "[]", "9" * 30]
_NOISE += ["{}", "true", "-1", "1e15", "0.5", '""', "../..", "x" * 300, "\\ud800", "\\u0000", "²"]


@pytest.fixture
def damaged():
    """Damage one of the text files for each turn of a loop. FUZZ=20 runs 20 times as many."""

    def rewrite(path, text):
        path.unlink()  # overwriting would make ext4 wait for the disk
        path.write_text(text, "utf-8")

    def turns(paths, count):
        chance, texts = random.Random(0), {path: path.read_text("utf-8") for path in paths}
        for _ in range(count * int(os.environ.get("FUZZ", 1))):
            path = chance.choice(paths)
            text = texts[path]
            for _ in range(chance.choice([1, 1, 1, 3])):
                at = chance.randint(0, len(text))
                # Swapping a whole value keeps the syntax, and so reaches the checks behind it.
                values = [m.span() for m in re.finditer(r'"[^"]*"|\[[^][]*\]|\{[^{}]*\}', text)]
                words = [m.span() for m in re.finditer(r"[\w.]+", text)]
                anywhere = [(at, at + chance.randint(0, 2))] * 9 + [(at, len(text))]
                start, end = chance.choice(chance.choice([anywhere, words, values]) or anywhere)
                text = text[:start] + chance.choice(_NOISE) + text[end:]
            rewrite(path, text)
            yield
            rewrite(path, texts[path])

    return turns


@pytest.fixture
def survives_damage(make_files, damaged):
    """Check that a dataset, however damaged, gives sound labels or an error that names it."""

    def check(contents, turns):
        root = make_files(contents)
        for _ in damaged(
            [root / n for n, text in contents.items() if isinstance(text, str)], turns
        ):
            try:
                dataset = checked(load_dataset(root))
            except InputError as error:
                assert str(root) in str(error)
                continue
            for labels in (video.labels for video in dataset.videos):
                assert np.isfinite(labels.xywh).all() and (labels.frame >= 0).all()
                assert (labels.class_id < len(dataset.classes)).all()

    return check


def _write_video(path, length):
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=30, width=64, height=48)
        for index in range(length):
            image = np.full((48, 64, 3), 20 * index % 256, np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())


@pytest.fixture
def photos(tmp_path):
    """Write 64×48 images that have nothing in common."""

    def write(*names):
        rng = np.random.default_rng(0)
        for name in names:
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            coarse = rng.integers(0, 256, (12, 16, 3), np.uint8)
            cv2.imwrite(str(path), cv2.resize(coarse, (64, 48)))
        return tmp_path

    return write
