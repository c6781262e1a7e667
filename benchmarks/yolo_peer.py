"""Train Ultralytics YOLO26n-P2 from scratch for a fixed time, and score it as we score our models.

Ultralytics is no dependency of this project: `pip install ultralytics` first. It trains on crops
from our own sampler, which show it four times as many objects a minute as whole frames would.
"""

import argparse
import os
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np

from stdnet_d2.data import BoxTable, Dataset, load_dataset, write_results
from stdnet_d2.evaluation import format_scores, score

CROP = 160
CROPS = 6000


def yolo(model: str | Path = "yolo26n-p2.yaml"):
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    from ultralytics import YOLO

    return YOLO(str(model), task="detect")


def write_crops(dataset: Dataset, folder: Path) -> Path:
    """Crops in YOLO's layout, as one class."""
    from stdnet_d2.engine.data.crops import Cropper
    from stdnet_d2.engine.data.sampling import SampleStream

    samples = SampleStream(dataset.videos, Cropper(CROP), 2**28)(np.random.default_rng(0))
    for number, sample in enumerate(islice(samples, CROPS + 16)):
        split = "train" if number < CROPS else "val"  # it insists on a val split
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / "images" / split / f"{number}.png"), sample.images[0])
        low, high = np.split(sample.boxes / CROP, 2, axis=1)
        rows = np.c_[np.zeros(len(low)), (low + high) / 2, high - low]
        np.savetxt(folder / "labels" / split / f"{number}.txt", rows, "%g")
    description = folder / "data.yaml"
    description.write_text("train: images/train\nval: images/val\nnames: [object]\n")
    return description


def train(dataset: Dataset, minutes: float, output: Path) -> None:
    """For `minutes` of processor time, which other programs do not use up."""
    data, model = write_crops(dataset, output / "crops"), yolo()
    with patch("ultralytics.engine.trainer.time", SimpleNamespace(time=time.process_time)):
        model.train(
            data=data, time=minutes / 60, imgsz=CROP, batch=16, nbs=16, optimizer="AdamW",
            lr0=0.002, warmup_epochs=0.3, warmup_bias_lr=0.0, cos_lr=True, mosaic=0.0, scale=0.2,
            cache="ram", amp=False, val=False, plots=False, project=output, name="run",
            exist_ok=True,
        )  # fmt: skip


def detect(dataset: Dataset, output: Path) -> dict[str, BoxTable]:
    model, results = yolo(output / "run/weights/last.pt"), {}
    for video in dataset.videos:
        frames, tables = (image for _, image in video.frames.read()), []
        while batch := list(islice(frames, 4)):
            for found in model.predict(batch, imgsz=max(video.size), conf=0.001, max_det=100):
                boxes = found.boxes.xyxy.numpy()
                xywh = np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]
                tables.append(BoxTable.of(len(tables), xywh, score=found.boxes.conf.numpy()))
        results[video.name] = BoxTable.concat(tables)
        write_results(output / "results", replace(video, labels=results[video.name]), ["object"])
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--output", type=Path, default="output/halmstad/yolo")
    args = parser.parse_args()
    output = args.output.absolute()
    if not (output / "run/weights/last.pt").is_file():
        train(load_dataset("halmstad_thermal_train"), args.minutes, output)
    val = load_dataset("halmstad_thermal_val")
    print(format_scores({"YOLO26n-P2": score(val, detect(val, output), "coco", True)}, "coco"))


if __name__ == "__main__":
    main()
