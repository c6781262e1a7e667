"""Time each command as a whole process, start-up included, with YOLO's beside `detect`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from footage import footage, real_clips
from tabulate import tabulate

from stdnet_d2.data.synthetic import generate_dataset
from stdnet_d2.video.video_writer import video_writer

SCRATCH = Path("output/benchmarks/commands")
FRAMES = 1800  # a minute of video
YOLO_FRAMES = 40
_YOLO = """import sys; from yolo_peer import yolo
for _ in yolo().predict(sys.argv[1], imgsz=1280, stream=True, verbose=False): pass"""


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds and peak MB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_videos() -> None:
    """Two seconds of footage, played back and forth."""
    for scene, name, count in [
        ("sparse", "sparse", FRAMES),
        ("mosaic", "mosaic", FRAMES // 2),
        ("sparse", "short", YOLO_FRAMES),
    ]:
        frames = footage(scene, (1280, 720), 60)
        frames += frames[::-1]
        with video_writer(SCRATCH / f"{name}.mp4", (1280, 720), 30, fast=True) as write:
            for index in range(count):
                write(frames[index % len(frames)])
    if not real_clips():
        generate_dataset(SCRATCH / "data", clips=8, frames=100, seed=0)


def main() -> None:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    # In another process, since a child's peak memory starts at its parent's.
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    timed("-c", "import commands; commands.write_videos()")
    data = "halmstad_thermal_val" if real_clips() else SCRATCH / "data"
    rows = []

    def row(name: str, frames: int, *arguments: object) -> None:
        seconds, memory = timed(*arguments)
        rows.append([name, frames, f"{seconds:.1f}", f"{frames / seconds:.1f}", f"{memory:.0f}"])
        print(*rows[-1], sep="  ", flush=True)

    ours = "-m", "stdnet_d2"
    detect = *ours, "detect", "--output", SCRATCH / "found"
    timed(*detect, SCRATCH / "short.mp4")  # Numba compiles once, into its cache
    row("YOLO26n-P2 predict, 720p sparse", YOLO_FRAMES, "-c", _YOLO, SCRATCH / "short.mp4")
    row("detect, the same file", YOLO_FRAMES, *detect, SCRATCH / "short.mp4")
    row("detect, 720p sparse", FRAMES, *detect, SCRATCH / "sparse.mp4")
    row("detect, 720p mosaic", FRAMES // 2, *detect, SCRATCH / "mosaic.mp4")
    row("detect --render, 720p mosaic", FRAMES // 2, *detect, SCRATCH / "mosaic.mp4", "--render")

    scored = 40 * (len(real_clips()) or 8)
    settings = "DATASETS.TEST", data, "TEST.MAX_FRAMES_PER_VIDEO", 40, "TEST.CLASS_AGNOSTIC", True
    weights = "MODEL.WEIGHTS", "stdnet_st_lite", "OUTPUT_DIR", SCRATCH / "scored"
    row("train --eval-only", scored, *ours, "train", "--eval-only", *weights, *settings)
    results = SCRATCH / "scored/inference/results"
    row("link", scored, *ours, "link", results, "--output", SCRATCH / "linked")
    row("evaluate", scored, *ours, "evaluate", data, results, "--class-agnostic")
    print(tabulate(rows, ["", "Frames", "Seconds", "Frames a second", "Peak MB"], "github"))

    train = "halmstad_thermal_train" if real_clips() else data
    settings = "DATASETS.TRAIN", train, "SOLVER.MAX_ITER", 300, "OUTPUT_DIR", SCRATCH / "trained"
    seconds, memory = timed(*ours, "train", "--config-file", "stdnet_st_lite.yaml", *settings)
    lines = (SCRATCH / "trained/metrics.json").read_text().splitlines()
    loading = statistics.median(json.loads(line)["data_time"] for line in lines)
    print(f"\n300 training steps of stdnet_st_lite: {seconds:.1f} s, {memory:.0f} MB")
    print(f"The loader's median wait in a step: {1000 * loading:.1f} ms")


if __name__ == "__main__":
    main()
