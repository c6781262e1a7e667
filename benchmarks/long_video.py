"""The peak memory of `detect`, with the shipped model, on a short and on a very long video."""

import tempfile
from pathlib import Path

import numpy as np
from commands import timed

from stdnet_d2.data.synthetic import generate_clip
from stdnet_d2.video.video_writer import video_writer

SIZE = 96, 64


def main() -> None:
    frames = [image for image, _ in generate_clip(np.random.default_rng(0), 100, SIZE)]
    with tempfile.TemporaryDirectory() as folder:
        for count in 1000, 100_000:
            path = Path(folder, f"{count}.mp4")
            with video_writer(path, SIZE, 30, fast=True) as write:
                for index in range(count):
                    write(frames[index % len(frames)])
            seconds, memory = timed("-m", "stdnet_d2", "detect", path, "--output", folder)
            boxes = sum(1 for _ in path.with_suffix(".txt").open())
            print(f"{count} frames, {boxes} boxes: {seconds:.0f} s, {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
