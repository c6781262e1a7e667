"""Time commands as whole processes, start-up included, and take their peak memory."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tabulate import tabulate

SCRATCH = Path("output/benchmarks/commands")
HD_FRAMES, HUGE_FRAMES, YOLO_FRAMES = 900, 36, 30
_YOLO = """import sys; from yolo_peer import yolo
for _ in yolo().predict(sys.argv[1], imgsz=1280, stream=True, verbose=False): pass"""
_DECODE = """import av, sys
for path in sys.argv[1:]:
    with av.open(path) as video:
        video.streams.video[0].codec_context.thread_count = 1
        for frame in video.decode(video=0): frame.to_ndarray(format="bgr24")"""


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds and peak MB. A child's peak starts at its parent's, so this one imports little."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_inputs() -> None:
    """Two seconds of footage, played back and forth."""
    import cv2
    from footage import footage

    from stdnet_d2.video.video_writer import video_writer

    frames = footage("sparse", (1280, 720), 60)
    frames += frames[::-1]
    for name, tiles, count in [
        ("short", 1, YOLO_FRAMES),
        ("long", 1, HD_FRAMES),
        ("8K", 6, HUGE_FRAMES),
    ]:
        with video_writer(
            SCRATCH / f"{name}.mp4", (1280 * tiles, 720 * tiles), 30, fast=True
        ) as write:
            for index in range(count):
                write(cv2.repeat(frames[index % len(frames)], tiles, tiles))
    cv2.imwrite(str(SCRATCH / "image.jpg"), frames[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="stdnet_st_lite")
    parser.add_argument("--only", default="", help="a regular expression for the rows to time")
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    SCRATCH.mkdir(parents=True, exist_ok=True)
    if not (SCRATCH / "image.jpg").is_file():
        timed("-c", "import commands; commands.write_inputs()")
    found, rows = SCRATCH / "found", []
    command = "-m", "stdnet_d2", "detect", "--model", args.model, "--output", found

    def row(name: str, *arguments: object) -> None:
        if not re.search(args.only, name):
            return
        seconds, memory = timed(*arguments)
        rows.append([name, f"{seconds:.2f}", f"{memory:.0f}"])
        print(*rows[-1], sep="  ", flush=True)

    def detect(name: str, *inputs: object) -> None:
        shutil.rmtree(found, ignore_errors=True)  # or it would skip what is done
        row(name, *command, *inputs)

    shutil.rmtree(found, ignore_errors=True)
    timed(*command, SCRATCH / "short.mp4")  # Numba compiles once, into its cache
    detect("`detect`, one 720p image", SCRATCH / "image.jpg")
    row(f"YOLO26n-P2 `predict`, {YOLO_FRAMES} frames of 720p", "-c", _YOLO, SCRATCH / "short.mp4")
    detect("`detect`, the same file", SCRATCH / "short.mp4")
    detect(f"`detect`, {HD_FRAMES:,} frames of 720p", SCRATCH / "long.mp4")
    detect("the same with `--render`", SCRATCH / "long.mp4", "--render")
    detect(f"`detect --render`, {HUGE_FRAMES} frames of 8K", SCRATCH / "8K.mp4", "--render")
    datasets = Path(os.environ.get("DETECTRON2_DATASETS", "datasets"))
    if clips := sorted(datasets.glob("wild/shuttlecock/*/videos/*.mp4")):
        row("Decoding the shuttlecock clips to BGR, one thread", "-c", _DECODE, *clips)
        detect("`detect`, the same clips", *clips)
    print(tabulate(rows, ["", "Seconds", "Peak MB"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
