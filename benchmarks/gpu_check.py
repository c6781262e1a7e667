"""Check everything that runs on a GPU: its tests, a short training of each model, and timings.

Writes the table for docs/gpu.md to gpu.md, and all output, tracebacks included, to gpu.log.
Each job has its own process, so one that fails stops no other.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import cv2
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
Row = tuple[str, str]

# Without ImageNet weights, a ResNet-50 needs norms that learn.
_FROM_SCRATCH = "MODEL.RESNETS.NORM BN MODEL.BACKBONE.FREEZE_AT 0 SOLVER.AMP.ENABLED True"
# The config, its steps, and settings.
TRAININGS = [
    ("UAVDT/lstt_R50.yaml", 60, f"{_FROM_SCRATCH} SOLVER.IMS_PER_BATCH 2"),
    ("lstt_lite.yaml", 300, "SOLVER.IMS_PER_BATCH 8"),
    ("USC-GRAD-STDdb/stdnet_st_pp.yaml", 200, _FROM_SCRATCH),
    ("stdnet_st_dense.yaml", 300, ""),
    ("stdnet_st_pp_narrow.yaml", 400, ""),
    ("stdnet_st_lite.yaml", 400, ""),
    ("USC-GRAD-STDdb/cascade_fpn_t.yaml", 100, _FROM_SCRATCH),
]


@dataclass
class Jobs:
    device: str
    log: Path

    def run(self, seconds: int, *arguments: object) -> tuple[bool, list[str]]:
        """Whether `python ARGUMENTS` succeeded in time, and the lines that it printed."""
        command, start = [sys.executable, *map(str, arguments)], time.monotonic()
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        environment = {"OMP_NUM_THREADS": "2", **os.environ, "PYTHONPATH": path}
        limited = ["timeout", "--kill-after=5", str(seconds), *command]
        done = subprocess.run(limited, cwd=ROOT, env=environment, capture_output=True, text=True)
        ending = f"exit status {done.returncode} after {time.monotonic() - start:.0f} s"
        with self.log.open("a") as log:
            log.write(f"==== {' '.join(command)}\n{done.stdout}{done.stderr}==== {ending}\n\n")
        return done.returncode == 0, done.stdout.splitlines()


def tests(jobs: Jobs) -> Iterator[Row]:
    workers = ["-n", min(os.cpu_count() or 1, 8)] if find_spec("xdist") else []
    chosen = "tests/ops", "tests/modeling", "-k", "gpu"
    passed, lines = jobs.run(120, "-m", "pytest", "-q", "--tb=short", *workers, *chosen)
    summary = lines[-1].partition(" in ")[0] if lines else ""
    yield "Kernel and model tests", summary if passed else f"FAILED: {summary}"


def write_clips(folder: Path, clips: int, frames: int, seed: int) -> None:
    """Generated clips as folders of frames, which need no video codec."""
    from stdnet_d2.data.synthetic import CLASSES, generate_clip

    (folder / "annotations").mkdir(parents=True)
    (folder / "labels.txt").write_text("\n".join(CLASSES))
    for clip in range(clips):
        (images := folder / "videos" / f"clip{clip}").mkdir(parents=True)
        rows, rng = [], np.random.default_rng([seed, clip])
        for number, (image, objects) in enumerate(generate_clip(rng, frames, (256, 192)), 1):
            cv2.imwrite(str(images / f"{number:06d}.bmp"), image)
            rows += [[number, *row[:5], 1, row[5] + 1, 1] for row in objects]
        np.savetxt(folder / "annotations" / f"clip{clip}.txt", rows, "%g", ",")


def train(jobs: Jobs, data: Path, config: str, steps: int, settings: str) -> Row:
    output, on_gpu = data / config.replace("/", "_"), jobs.device == "cuda"
    steps = steps if on_gpu else 1
    common = f"""MODEL.DEVICE {jobs.device} SOLVER.MAX_ITER {steps} SEED 0 TEST.CLASS_AGNOSTIC True
        DATALOADER.NUM_WORKERS {2 * on_gpu} DATALOADER.SHUFFLE_BUFFER_MB 32 {settings}"""
    if not on_gpu:
        common += " SOLVER.AMP.ENABLED False TEST.MAX_FRAMES_PER_VIDEO 1"
    places = "DATASETS.TRAIN", data / "train", "DATASETS.TEST", data / "val", "OUTPUT_DIR", output
    command = "-m", "stdnet_d2", "train", "--config-file", config, "MODEL.WEIGHTS", ""
    name = f"`{config}`, {steps} steps from scratch"
    if not jobs.run(110, *command, *places, *common.split())[0]:
        return name, "FAILED"
    records = map(json.loads, (output / "metrics.json").read_text().splitlines())
    losses = [record["total_loss"] for record in records if "total_loss" in record]
    first, last = losses[0], mean(losses[len(losses) * 3 // 4 :])
    score = json.loads((output / "inference/scores.json").read_text())["bbox"]["AP50"]
    verdict = "" if last < first or not on_gpu else "FAILED: "
    return name, f"{verdict}loss {first:.2f} to {last:.2f}, AP50 {score:.1f}"


def trainings(jobs: Jobs) -> Iterator[Row]:
    # Each keeps one core busy, and its two loaders a little.
    with TemporaryDirectory() as data, ThreadPoolExecutor(-(-(os.cpu_count() or 1) // 2)) as pool:
        write_clips(Path(data, "train"), clips=10, frames=16, seed=0)
        write_clips(Path(data, "val"), clips=2, frames=12, seed=1)
        yield from pool.map(lambda training: train(jobs, Path(data), *training), TRAININGS)


def timings(jobs: Jobs) -> Iterator[Row]:
    for group in "ops", "stdnet", "lstt", "zoo":
        passed, lines = jobs.run(55, "benchmarks/gpu_timings.py", group, "--device", jobs.device)
        yield from (tuple(json.loads(line)) for line in lines if line.startswith('["'))
        if not passed:
            yield f"Timings of {group}", "FAILED"


PARTS = {"tests": tests, "trainings": trainings, "timings": timings}


def describe(jobs: Jobs) -> Iterator[Row]:
    script = """import torch; from stdnet_d2.ops.backend import triton_runs_on
triton = "with" if triton_runs_on(torch.device("cuda")) else "WITHOUT"
print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, {triton} Triton")"""
    if jobs.device == "cuda":
        found, lines = jobs.run(60, "-c", script)
        if not found:
            sys.exit(f"PyTorch finds no GPU: see {jobs.log}. --device cpu checks the script itself")
        yield "Hardware", lines[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default="output/gpu-check")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu: a dry run")
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    jobs, failed = Jobs(args.device, args.output / "gpu.log"), False
    jobs.log.write_text("")
    with (args.output / "gpu.md").open("w", buffering=1) as table:
        parts = (part(jobs) for part in (describe, *map(PARTS.get, args.only)))
        for name, result in chain([("Check", "Result"), ("---", "---")], *parts):
            failed |= result.startswith("FAILED")
            for file in table, sys.stdout:
                print(f"| {name} | {result} |", file=file, flush=True)
    sys.exit(f"Some checks failed: see {jobs.log}" if failed else 0)


if __name__ == "__main__":
    main()
