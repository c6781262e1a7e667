"""Time our models beside their peers, each in a fresh process, from frame in to tracks out.

Run it on a quiet machine. The first run also exports the peer, which takes a minute or two.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yolo_forms
from footage import footage
from llvmlite import binding
from tabulate import tabulate

from stdnet_d2.host import prepare_process
from stdnet_d2.inference import load_pipeline
from stdnet_d2.threads import usable_cores

HD, SMALL = (1280, 720), (320, 256)
SECONDS = 1.5  # of timing a row, after its warm-up
Timer = Callable[[Sequence[np.ndarray]], float]  # seconds a frame


class Group(NamedTuple):
    scene: str
    size: tuple[int, int]
    frames: int
    peers: dict[str, Timer]  # the first is the yardstick
    ours: dict[str, Timer]


def time_steps(make: Callable[[], Callable], frames: Sequence[np.ndarray]) -> float:
    """The median of one frame at a time."""
    step, times = make(), []
    while len(times) < 6 or sum(times[2:]) < SECONDS:
        start = time.perf_counter()
        step(frames[len(times) % len(frames)])
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def time_pipeline(frames: Sequence[np.ndarray], live: bool = False, **options: Any) -> float:
    """The mean over a whole video, played back and forth, with its linking to the last frame."""
    prepare_process()
    pipeline, loop = load_pipeline(**options), [*frames, *frames[-2:0:-1]]

    def run(count: int) -> float:
        video, start = (loop[i % len(loop)] for i in range(count)), time.perf_counter()
        for _ in pipeline.run(enumerate(video), live=live, fps=30):
            pass
        return (time.perf_counter() - start) / count

    run(3)
    return run(max(round(SECONDS / run(8)), len(frames)))


def instructions() -> list[str]:
    """Which of those that decide a network's speed this processor has."""
    features = binding.get_host_cpu_features()
    deciding = "avx2", "avxvnni", "avx512f", "avx512vnni", "avx512bf16", "amx-int8", "dotprod"
    return [name for name in deciding if features.get(name)]


def stepwise(rows: dict[str, Callable[[], Callable]]) -> dict[str, Timer]:
    return {name: partial(time_steps, make) for name, make in rows.items()}


def lite_groups(args: argparse.Namespace) -> Iterator[Group]:
    recorded = partial(time_pipeline, model=args.model)
    ours = {"ours, a recording": recorded, "ours, live": partial(recorded, live=True)}
    for size in HD, SMALL:
        in_fresh_process(yolo_forms.export, size)
        peers = {
            f"YOLO26n-P2, OpenVINO {precision}": partial(yolo_forms.on_openvino, size, precision)
            for precision in ("f32", "bf16", "int8")
            if precision != "bf16" or "avx512bf16" in instructions()
        }
        peers["YOLO26n-P2, PyTorch"] = partial(yolo_forms.in_pytorch, size)
        floats = {"ours in fp32": partial(recorded, settings=["TEST.PRECISION", "fp32"])}
        yield Group("sparse", size, 60, stepwise(peers), ours | floats)
    for scene in "panning", "crowd":
        yield Group(scene, HD, 60, {}, ours)
    for size in (1920, 1080), (3840, 2160):
        yield Group("sparse", size, 24, {}, {"ours, a recording": recorded})
    yield Group(
        "sparse",
        HD,
        20,
        {},
        {"lstt_lite, live": partial(time_pipeline, live=True, model="lstt_lite")},
    )


def large_groups(args: argparse.Namespace) -> Iterator[Group]:
    import large_models

    yield Group("crowd", HD, 6, {}, stepwise(large_models.stdnet_rows(args.stdnet_weights)))
    yield Group("crowd", (1024, 540), 6, {}, stepwise(large_models.lstt_rows()))
    yield Group("sparse", (1024, 540), 1, {}, stepwise(large_models.attention_rows()))


def in_fresh_process(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def on_saved_frames(timer: Timer, path: Path) -> float:
    return 1000 * timer(np.load(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="stdnet_st_lite")
    parser.add_argument("--large", action="store_true", help="time the ResNet-50 models instead")
    parser.add_argument("--stdnet-weights", help="a trained ResNet-50 STDnet-ST++ checkpoint")
    parser.add_argument("--only", default="", help="a regular expression for the scenes to time")
    args = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(usable_cores())  # Ultralytics would set it to 1
    yolo_forms.SCRATCH.mkdir(parents=True, exist_ok=True)
    saved, rows = yolo_forms.SCRATCH / "frames.npy", []
    for group in large_groups(args) if args.large else lite_groups(args):
        scene = "{}×{} ".format(*group.size) + group.scene
        if not re.search(args.only, scene):
            continue
        np.save(saved, footage(group.scene, group.size, group.frames))
        timers = group.peers | group.ours
        times = {name: in_fresh_process(on_saved_frames, t, saved) for name, t in timers.items()}
        first = next(iter(times.values())) if group.peers or args.large else None
        fastest = min((times[name] for name in group.peers), default=None)
        for name, ms in times.items():
            ratios = [f"{other / ms:.1f}×" if other else "" for other in (first, fastest)]
            rows.append([name, scene, f"{ms:.2f}", *ratios])
            print(*rows[-1], sep="  ", flush=True)
    saved.unlink(missing_ok=True)
    header = ["", "Scene", "ms a frame", "Against the first", "Against the fastest peer"]
    print(f"\nOn {usable_cores()} cores of a {binding.get_host_cpu_name()}, with", *instructions())
    print(tabulate(rows, header, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
