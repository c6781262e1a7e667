"""Rebuild benchmark sets from their public sources, as video folders or COCO.

Needs git, and for the Halmstad labels `pip install mat-io`. Mind each source's terms.
"""

import argparse
import json
import os
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np
import readers
import yaml
from source import Site, Source

SETS = yaml.safe_load(Path(__file__).with_name("clips.yaml").read_text())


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


def write_video_folder(folder: Path, classes: list[str], clips: Iterable[readers.Clip]) -> None:
    for part in "videos", "annotations":
        (folder / part).mkdir(exist_ok=True)
    (folder / "labels.txt").write_text("".join(f"{kind}\n" for kind in classes))
    for clip in clips:
        write_clip(folder, clip)


def write_coco(folder: Path, classes: list[str], photos: Iterable[readers.Photo]) -> None:
    images, boxes = [], []
    for number, photo in enumerate(photos, 1):
        cv2.imwrite(str(folder / photo.name), photo.image, [cv2.IMWRITE_JPEG_QUALITY, 88])
        height, width = photo.image.shape[:2]
        images.append({"id": number, "file_name": photo.name, "width": width, "height": height})
        for *box, kind in photo.boxes:
            ids = {"id": len(boxes) + 1, "image_id": number, "category_id": kind}
            boxes.append(ids | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    labels = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(labels))


def rebuild(name: str, output: Path, sources: Path) -> None:
    entry = SETS[name]
    if "site" in entry:
        read = Site(sources / name, entry["site"])
    else:
        read = Source(sources, entry["source"], entry["commit"])
    write = write_coco if entry.get("photos") else write_video_folder
    for split, clips in entry["splits"].items():
        if (folder := output / name / split).exists():
            print(f"{folder}: is there already")
            continue
        (unfinished := folder.with_name(f".{split}.partial")).mkdir(parents=True, exist_ok=True)
        write(unfinished, entry["classes"], getattr(readers, entry["reader"])(read, clips))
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
