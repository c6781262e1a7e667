"""Time the ops and the models on a GPU, each beside its plain PyTorch form.

`--device cpu` runs the same steps on small inputs, to check the script itself. The ResNet-50 models
have random weights, and STDnet a fixed load of regions and RoIs: 100, or 4 on a CPU.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from tabulate import tabulate
from torch import Tensor

from stdnet_d2 import VideoPredictor, load_config, ops
from stdnet_d2.data.synthetic import generate_clip
from stdnet_d2.engine.checkpoints.checkpointer import Checkpointer

Step = Callable[[], object]
Case = tuple[str, Step, Step]  # a name, the plain form and ours


def attention(shapes: list[tuple[int, int]], origins: Tensor, dtype: torch.dtype) -> tuple:
    layout = 1, len(origins), 8, len(shapes), 4
    value = torch.randn(1, sum(h * w for h, w in shapes), 8, 32, dtype=dtype)
    inputs = value, torch.randn(*layout, 2, dtype=dtype) * 2, torch.rand(layout), origins[None]
    return lambda value, *rest: ops.deformable_attention(value, shapes, *rest), inputs


def correlation(size: tuple[int, int], dtype: torch.dtype) -> tuple:
    """Two frames' maps at stride 4, and 100 regions of each."""
    maps = torch.randn(2, size[1] // 4, size[0] // 4, 512, dtype=dtype).permute(0, 3, 1, 2)
    corners = torch.randint(min(size) // 4, (2, 100, 2))

    def op(maps: Tensor, images: Tensor, corners: Tensor) -> Tensor:
        pairs = zip(images, corners, strict=True)
        return ops.correlate_regions(*(ops.describe_regions_at(maps, *at, 8) for at in pairs))

    return op, (maps, torch.arange(2)[:, None].repeat(1, 100), corners)


def forward_and_backward(op: Callable[..., Tensor], inputs: list[Tensor]) -> None:
    with torch.enable_grad():
        torch.autograd.grad(op(*inputs).sum(), [x for x in inputs if x.requires_grad])


def op_cases(device: str, size: tuple[int, int], dtypes: list[torch.dtype]) -> Iterator[Case]:
    shapes = [(-(-size[1] // stride), -(-size[0] // stride)) for stride in (8, 16, 32, 64)]
    grids = [torch.cartesian_prod(*(torch.arange(0.5, n) / n for n in shape)) for shape in shapes]
    centres = [grid.flip(1)[:, None] for grid in grids]
    moved = centres[0] + torch.randn(len(centres[0]), 6, 2) / 100
    for dtype in dtypes:
        for name, (op, given) in {
            "attention over 4 levels": attention(shapes, torch.cat(centres), dtype),
            "attention over 6 frames": attention(shapes[:1] * 6, moved, dtype),
            "region correlation": correlation(size, dtype),
        }.items():
            inputs = [x.to(device).requires_grad_(x.is_floating_point()) for x in given]
            label = f"{name}, {str(dtype).removeprefix('torch.')}"
            forward, both = partial(op, *inputs), partial(forward_and_backward, op, inputs)
            yield label, forward, forward
            yield f"{label}, with backward", both, both


def untrained(config: str, folder: str, *settings: str) -> CfgNode:
    cfg = load_config(config, [*settings, "OUTPUT_DIR", folder])
    Checkpointer(build_model(cfg), cfg).save("untrained")
    return VideoPredictor(Path(folder, "untrained.pth")).cfg


def predicting(cfg: CfgNode, device: str, precision: str, frames: list[np.ndarray]) -> Step:
    cfg = cfg.clone()
    cfg.defrost()
    cfg.MODEL.DEVICE, cfg.TEST.PRECISION = device, precision
    predictor, video = VideoPredictor(cfg), cycle(frames)
    return lambda: predictor(next(video))


def model_cases(device: str, size: tuple[int, int]) -> Iterator[Case]:
    """From a frame on the host to its linked boxes on the host."""
    frames = [image for image, _ in generate_clip(np.random.default_rng(0), 8, size)]
    count = "100" if device == "cuda" else "4"
    load = (
        *("MODEL.STDNET.MAX_REGIONS", count, "MODEL.STDNET.REGION_SCORE_THRESH", "-1.0"),
        *("MODEL.RPN.POST_NMS_TOPK_TEST", count, "MODEL.STDNET.PROPOSAL_SCORE_THRESH", "0.0"),
    )
    with TemporaryDirectory() as folder:
        for name, configure in {
            "stdnet_st_lite": lambda: VideoPredictor("stdnet_st_lite").cfg,
            "STDnet-ST++ R50": partial(
                untrained, "USC-GRAD-STDdb/stdnet_st_pp.yaml", folder, *load
            ),
            "LSTT R50, 14 references": partial(untrained, "VisDrone2019-VID/lstt_R50.yaml", folder),
        }.items():
            cfg = configure()
            plain, ours = (predicting(cfg, device, form, frames) for form in ("plain", "auto"))
            yield name, plain, ours


@torch.no_grad()
def milliseconds(step: Step, device: str, repeats: int) -> float:
    """The median, after a warm-up that compiles the kernels."""
    times, warm_up = [], 2 + repeats // 5  # linking starts at the second frame
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        step()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[warm_up:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", choices=["ops", "models"])
    args = parser.parse_args()
    device, title = args.device, "CPU"
    size, repeats, dtypes = (128, 96), 1, [torch.float32]
    if device == "cuda":
        if not torch.cuda.is_available():
            parser.error("PyTorch finds no GPU; --device cpu checks the script without one")
        triton = "with" if ops.backend.triton_runs_on(torch.device(device)) else "WITHOUT"
        title = f"{torch.cuda.get_device_name()}, {triton} Triton"
        size, repeats, dtypes = (1280, 720), 50, [torch.float32, torch.float16, torch.bfloat16]

    rows = []
    groups = {"ops": op_cases(device, size, dtypes), "models": model_cases(device, size)}
    for group in [args.only] if args.only else groups:
        for name, plain, ours in groups[group]:
            with ops.plain_forms():
                before = milliseconds(plain, device, repeats)
            after = milliseconds(ours, device, repeats)
            rows.append([name, before, after, f"{before / after:.1f}×"])
    print(f"{title}, {size[0]}×{size[1]}, PyTorch {torch.__version__}")
    print(tabulate(rows, ["", "Plain, ms", "Ours, ms", "Speed"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
