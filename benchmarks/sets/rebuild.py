"""Rebuild benchmark sets from their public sources, as video folders.

Needs git, and for the Halmstad labels `pip install mat-io`. Mind each source's terms.
"""

import argparse
import os
import subprocess
from pathlib import Path

import av
import numpy as np
import readers
import yaml

SETS = yaml.safe_load(Path(__file__).with_name("clips.yaml").read_text())


def git(repository: Path, *arguments: str) -> bytes:
    return subprocess.check_output(["git", "--git-dir", repository, *arguments])


def open_source(folder: Path, source: str, commit: str) -> readers.Read:
    """Download the one commit, unless `folder` has it already."""
    repository = folder / source.replace("/", "+")
    if not repository.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial_copy = repository.with_name(f"{repository.name}.partial")
        git(partial_copy, "init", "--quiet", "--bare")
        git(partial_copy, "fetch", "--depth=1", f"https://github.com/{source}", commit)
        partial_copy.rename(repository)
    return lambda path: git(repository, "cat-file", "blob", f"{commit}:{path}")


def encode(path: Path, images: list[np.ndarray]) -> None:
    """With the settings that the published figures were measured on."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", 30, {"crf": "17", "preset": "fast", "threads": "1"}
        )
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())


def write_clip(folder: Path, clip: readers.Clip) -> None:
    video = folder / "videos" / f"{clip.name}.mp4"
    if isinstance(clip.video, bytes):
        video.write_bytes(clip.video)
    else:
        encode(video, clip.video)
    row = "{:.0f},{},{:.2f},{:.2f},{:.2f},{:.2f},1,{:.0f},1\n"
    text = "".join(row.format(*values) for values in clip.rows)
    (folder / "annotations" / f"{clip.name}.txt").write_text(text)


def rebuild(name: str, output: Path, sources: Path) -> None:
    entry = SETS[name]
    read = open_source(sources, entry["source"], entry["commit"])
    for split, clips in entry["splits"].items():
        if (folder := output / name / split).exists():
            print(f"{folder}: is there already")
            continue
        unfinished = folder.with_name(f".{split}.partial")
        for part in "videos", "annotations":
            (unfinished / part).mkdir(parents=True, exist_ok=True)
        (unfinished / "labels.txt").write_text("".join(f"{kind}\n" for kind in entry["classes"]))
        for clip in getattr(readers, entry["reader"])(read, clips):
            write_clip(unfinished, clip)
        print(unfinished.rename(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    datasets = os.environ.get("DETECTRON2_DATASETS", "datasets")
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--output", type=Path, default=datasets)
    parser.add_argument("--sources", type=Path, default="output/sources", help="for the downloads")
    args = parser.parse_args()
    for name in args.only:
        rebuild(name, args.output, args.sources)


if __name__ == "__main__":
    main()
