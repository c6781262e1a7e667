"""Time our models and ops beside their peers, each in a fresh process, from frame in to boxes out.

Run it on a quiet machine. Without trained weights, STDnet R50 is given a fixed load of regions and
RoIs, because its time depends on how many pass its thresholds.
"""

import argparse
import multiprocessing
import re
import statistics
import time
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import contenders as c
import numpy as np
import torch
from footage import footage
from tabulate import tabulate
from torch.utils.flop_counter import FlopCounterMode

from stdnet_d2 import VideoPredictor
from stdnet_d2.modeling.tuning import has_native_bf16
from stdnet_d2.ops.deformable_attention import deformable_attention, sample_by_grid

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
HD = 1280, 720


class Group(NamedTuple):
    scene: str
    size: tuple[int, int]
    frames: int
    contenders: dict[str, Callable[[], c.Step]]  # the first is the yardstick


def lite_groups(_: argparse.Namespace) -> Iterator[Group]:
    def ours(*runtimes: str) -> dict:
        return {f"stdnet_st_lite, {r}": partial(VideoPredictor, runtime=r) for r in runtimes}

    for size in (320, 256), HD, (1920, 1080), (3840, 2160):
        peers = {"YOLO26n-P2, PyTorch": partial(c.yolo_in_pytorch, size)}
        if size[0] <= HD[0]:
            in_fresh_process(c.export_yolo, size)
            peers["YOLO26n-P2, OpenVINO"] = partial(c.yolo_on_openvino, size)
            yield Group("sparse", size, 60, peers | ours("onnxruntime", "openvino", "torch"))
        else:
            yield Group("mosaic", size, 24, peers | ours("onnxruntime"))
    for scene in "mosaic", "crowd":
        yield Group(scene, HD, 40, ours("onnxruntime"))
    yield Group("sparse", HD, 40, {"lstt_lite": partial(VideoPredictor, "lstt_lite")})


def with_variants(name: str, make: Callable) -> dict:
    """A peer as it comes, with our allocator setting, and in bf16 where the processor has it."""
    rows = {name: make, "the same, with our allocator setting": partial(make, True)}
    bf16 = {"the same, in bf16": partial(c.in_bf16, partial(make, True))}
    return rows | bf16 if has_native_bf16(DEVICE) else rows


def stdnet_groups(args: argparse.Namespace) -> Iterator[Group]:
    rows = with_variants("Cascade R-CNN R50-FPN", c.cascade_rcnn)
    if args.stdnet_weights:
        rows["STDnet-ST++ R50, trained"] = partial(VideoPredictor, args.stdnet_weights)
    for load in 20, 100:
        rows[f"STDnet-ST++ R50, {load} regions and RoIs"] = partial(c.stdnet_with_load, load)
    yield Group("mosaic", HD, 6, rows)


def lstt_groups(_: argparse.Namespace) -> Iterator[Group]:
    rows = with_variants("transformers' Deformable DETR R50", c.transformers_detr)
    rows["LSTT R50, 14 references"] = partial(c.untrained, "VisDrone2019-VID/lstt_R50.yaml")
    yield Group("mosaic", (1024, 540), 6, rows)


def op_groups(_: argparse.Namespace) -> Iterator[Group]:
    forms = {
        "transformers' grid_sample attention": c.transformers_attention,
        "our grid_sample attention": sample_by_grid,
        "our fused attention": deformable_attention,
    }
    yield Group("", (1024, 540), 12, {name: partial(c.attention, op) for name, op in forms.items()})
    for method in "tracks", "tubelets":
        yield Group("", HD, 500, {f"linking 100 boxes, {method}": partial(c.linking, method)})


GROUPS = {"lite": lite_groups, "stdnet": stdnet_groups, "lstt": lstt_groups, "op": op_groups}


def in_fresh_process(function: Callable, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


@torch.no_grad()
def measure(make: Callable[[], c.Step], frames: Path) -> tuple[float, float, float]:
    """Median milliseconds a frame after a warm-up, peak MB, and for our models GFLOP a frame."""
    step, times, count = make(), [], int(frames.stem)
    with frames.open("rb") as file:  # read one by one, so that they do not count as memory
        while len(times) < count and (len(times) < 5 or sum(times[2:]) < 15):
            frame, start = np.load(file, allow_pickle=False), time.perf_counter()
            step(frame)
            times.append(time.perf_counter() - start)
    peak = int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    with FlopCounterMode(display=False) as counter:
        if isinstance(step, VideoPredictor):
            step.cfg.TEST.PRECISION, step.cfg.TEST.RUNTIME = "plain", "torch"
            plain = VideoPredictor(step.cfg)
            plain.model.requires_grad_(False)  # the counter would hook its gradients
            plain(frame)
    return 1000 * statistics.median(times[len(times) // 3 :]), peak, counter.get_total_flops() / 1e9


@torch.no_grad()
def convolution_peak() -> float:
    """GFLOP/s of a wide 3×3 convolution, at the precision that our large models use."""
    from detectron2.layers import Conv2d

    from stdnet_d2.modeling.tuning import FusedConv

    dtype = torch.bfloat16 if has_native_bf16(DEVICE) else torch.float32
    conv = FusedConv(Conv2d(256, 256, 3, padding=1), True, dtype)
    x = torch.randn(1, 256, 96, 96, dtype=dtype).contiguous(memory_format=torch.channels_last)
    return 2 * 9 * 256 * x.numel() / min(timeit.repeat(lambda: conv(x), number=1, repeat=20)) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stdnet-weights", help="a trained ResNet-50 STDnet-ST++ checkpoint")
    parser.add_argument("--only", choices=GROUPS, nargs="+", default=list(GROUPS))
    args = parser.parse_args()
    c.SCRATCH.mkdir(parents=True, exist_ok=True)
    peak_rate, rows = convolution_peak(), []
    for group in (group for name in args.only for group in GROUPS[name](args)):
        frames, yardstick = c.SCRATCH / f"{group.frames}.frames", 0.0
        with frames.open("wb") as file:
            wanted = group.scene, group.size, group.frames
            for frame in footage(*wanted) if group.scene else np.zeros((group.frames, 1)):
                np.save(file, frame)
        for name, make in group.contenders.items():
            milliseconds, memory, work = in_fresh_process(measure, make, frames)
            yardstick = yardstick or milliseconds
            ratio = f"{yardstick / milliseconds:.1f}×" if len(group.contenders) > 1 else ""
            share = f"{1000 * work / milliseconds / peak_rate:.0%}" if work else ""
            scene = "{}×{} ".format(*group.size) + group.scene if group.scene else ""
            rows.append([name, scene, f"{milliseconds:.2f}", ratio, f"{memory:.0f}", share])
            print(*rows[-1], sep="  ", flush=True)
        frames.unlink()
    precision = "bf16" if has_native_bf16(DEVICE) else "fp32"
    print(f"\n{DEVICE}, {torch.get_num_threads()} threads", end="; ")
    print(f"the processor's convolution peak is {peak_rate:.0f} GFLOP/s in {precision}")
    print(tabulate(rows, ["", "Scene", "ms a frame", "Speed", "Peak MB", "Of peak"], "github"))


if __name__ == "__main__":
    main()
