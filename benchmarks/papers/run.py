"""Train the papers' models in narrow form, and score them on real footage.

    python benchmarks/papers/run.py DATA MODEL... [--sets NAME...] [--seeds N...]

DATA holds a folder for each set, with `train` and `val`. A job is one model, set and seed. It
leaves its scores in OUTPUT/MODEL/SET/SEED/scores.json, and is not run again. `table.py` collects
them. Jobs may run side by side once the model that they start from (`lstt-start`) is there.
"""

import argparse
import json
import re
from itertools import product
from pathlib import Path

import torch
from detecting import detections
from linkers import check_links, score_rows
from models import MODELS
from training import steps_taken, train

from stdnet_d2.data import load_dataset
from stdnet_d2.files import atomic_path
from stdnet_d2.host import prepare_process

SETS = "aerial-cars", "microscopy", "drone-ground", "shuttlecock"


def trained(name: str, footage: str, seed: int, args: argparse.Namespace) -> Path:
    model = MODELS[name]
    settings = model.settings | {
        "DATASETS.TRAIN": args.data / footage / "train",
        "DATASETS.MERGE_CLASSES": True,
        "MODEL.DEVICE": args.device,
        "SOLVER.MAX_MINUTES": args.minutes * model.share,
        "SEED": seed,
    }
    if model.after:
        settings["MODEL.WEIGHTS"] = trained(model.after, footage, seed, args)
    return train(model.config, settings, args.output / name / footage / str(seed))


def hardware(device: str) -> str:
    if device != "cpu":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.is_file() else "")
    return f"{named[1] if named else 'CPU'}, threads: {torch.get_num_threads()}"


def run(name: str, footage: str, seed: int, args: argparse.Namespace) -> None:
    weights = trained(name, footage, seed, args)
    saved = weights.with_name("scores.json")
    if name == "lstt-start" or (saved.is_file() and not args.relink):
        return
    job = {"hardware": hardware(args.device), "minutes": args.minutes}
    job = json.loads(saved.read_text()) if saved.is_file() else job
    val = load_dataset(args.data / footage / "val").with_one_class()
    job["steps"] = steps_taken(weights.parent)
    clips = detections(weights, val, args.device, true_offsets=name == "lstt")
    job |= {"links": check_links(clips, val), "rows": score_rows(clips, val)}
    with atomic_path(saved) as scratch:
        scratch.write_text(json.dumps(job))
    print(name, footage, seed, job["rows"]["unlinked"], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+", choices=MODELS)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, default=2.0, help="of training, in all")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--output", type=Path, default="output/papers")
    parser.add_argument("--relink", action="store_true", help="score saved detections again")
    args = parser.parse_args()
    prepare_process()
    for seed, footage, name in product(args.seeds, args.sets, args.models):
        run(name, footage, seed, args)


if __name__ == "__main__":
    main()
