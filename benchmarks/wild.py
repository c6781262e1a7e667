"""APc on six kinds of real footage that the shipped model has never trained on, beside peers.

    python benchmarks/wild.py DATA ROW... [--seed N] [--sets NAME...]

DATA holds a folder for each set, with `train` and `val` in the video folder layout. Each row's
scores are added to output/wild/scores.json, and the table of all so far is printed.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate
from wild_peers import background_subtraction, frame_difference, trained_yolo

from stdnet_d2.data import BoxTable, load_dataset
from stdnet_d2.evaluation import score_centres
from stdnet_d2.inference import load_pipeline

SETS = "aerial-cars", "drone-ground", "lobby", "microscopy", "radar", "shuttlecock"
OUTPUT = Path("output/wild")
MINUTES, FEW_FRAMES = 2, 30
PEER_MINUTES = 16  # of processor time: five times what our fine-tuning takes of it


def detector(model, **options):
    pipeline = load_pipeline(model, **options)

    def detect(video):
        results = pipeline.run(video.frames.read(), live=False, fps=video.frames.fps)
        return BoxTable.concat([result.boxes for result in results])

    return detect


def fine_tuned(data, folder, args):
    """The command never sees `val`: it holds out a part of `train`."""
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-m", "stdnet_d2", "train", "--output", folder, "--data", data]
    command += ["--minutes", MINUTES, "--from", args.model, "SEED", args.seed]
    subprocess.run(list(map(str, command)), check=True)
    return detector(folder / "model_final.onnx")


def trained_fpn(data, folder, args):
    from papers import models, training  # the only row that needs Detectron2 in this process

    settings = models.FPN_FOR_CROWDS | {
        "DATASETS.TRAIN": data,
        "MODEL.DEVICE": "cpu",
        "SOLVER.MAX_MINUTES": PEER_MINUTES,
        "SEED": args.seed,
    }
    return detector(training.train("Halmstad/fpn_R18.yaml", settings, folder))


def with_few_labels(data, folder):
    """A copy of the dataset in which only some evenly spread frames are labelled."""
    videos = load_dataset(data).videos
    frames = [(video.name, index + 1) for video in videos for index in video.frames.indices]
    places = ((np.arange(FEW_FRAMES) + 0.5) / FEW_FRAMES * len(frames)).astype(int)
    chosen = sorted({frames[place] for place in places})
    shutil.rmtree(folder, ignore_errors=True)
    for part in "videos", "annotations":
        (folder / part).mkdir(parents=True)
    shutil.copyfile(data / "labels.txt", folder / "labels.txt")
    statement = []
    for video in videos:
        if numbers := [str(number) for name, number in chosen if name == video.name]:
            shutil.copyfile(video.frames.path, folder / "videos" / video.frames.path.name)
            name = f"annotations/{video.name}.txt"
            rows = (data / name).read_text().splitlines(keepends=True)
            (folder / name).write_text("".join(r for r in rows if r.split(",")[0] in numbers))
            statement.append(f"{video.name}: {' '.join(numbers)}\n")
    (folder / "labelled.txt").write_text("".join(statement))
    return folder


def from_few_labels(row):
    return lambda data, folder, args: row(
        with_few_labels(data, folder / "data"), folder / "run", args
    )


# Each makes a detector from the train split, a folder of its own and the arguments.
ROWS = {
    "shipped": lambda data, folder, args: detector(args.model),
    "unlinked": lambda data, folder, args: detector(args.model, link=False),
    "mog2": lambda *_: background_subtraction,
    "difference": lambda *_: frame_difference,
    "tuned": fine_tuned,
    "yolo": lambda data, folder, args: trained_yolo(data, folder, PEER_MINUTES),
    "fpn": trained_fpn,
}
ROWS |= {f"{name}-few": from_few_labels(ROWS[name]) for name in ("tuned", "yolo", "fpn")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--model", default="stdnet_st_lite")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    OUTPUT.mkdir(parents=True, exist_ok=True)
    saved = OUTPUT / "scores.json"
    for row in args.rows:
        for name in args.sets:
            detect = ROWS[row](
                args.data / name / "train", OUTPUT / f"{row}-{args.seed}" / name, args
            )
            val = load_dataset(args.data / name / "val")
            ap = score_centres(val, {video.name: detect(video) for video in val.videos}, True).ap
            scores = json.loads(saved.read_text()) if saved.is_file() else {}
            scores.setdefault(f"{row}, seed {args.seed}", {})[name] = ap
            saved.write_text(json.dumps(scores, indent=2))
    table = [
        [row, *(own.get(name) for name in SETS), np.mean([own.get(name, np.nan) for name in SETS])]
        for row, own in scores.items()
    ]
    print(tabulate(table, ["", *SETS, "mean"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
