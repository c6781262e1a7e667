"""Time one group of ops or models, and print a row of JSON for each. gpu_check.py runs this.

The ResNet-50 models have random weights, and every region and proposal passes their thresholds.
"""

import argparse
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from itertools import cycle
from typing import NamedTuple

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.modeling.backbone.resnet import BottleneckBlock
from torch import Tensor, nn

from stdnet_d2 import load_config, ops
from stdnet_d2.data.synthetic import generate_clip
from stdnet_d2.engine.detector import pipeline_for
from stdnet_d2.host import prepare_process
from stdnet_d2.inference import Pipeline, load_pipeline

Step = Callable[[], object]


class Case(NamedTuple):
    name: str
    make: Callable[[], Step]
    plain: bool = False  # without our kernels


class Bench(NamedTuple):
    device: str
    size: tuple[int, int]

    def frames(self) -> Iterator[np.ndarray]:
        """A few generated frames, forwards and backwards for ever, so that there is no cut."""
        clip = [image for image, _ in generate_clip(np.random.default_rng(0), 6, self.size)]
        return cycle(clip + clip[-2:0:-1])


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


def op_step(device: str, op: Callable[..., Tensor], given: tuple, backward: bool) -> Step:
    inputs = [x.to(device).requires_grad_(x.is_floating_point()) for x in given]
    return partial(forward_and_backward, op, inputs) if backward else partial(op, *inputs)


def op_cases(bench: Bench) -> Iterator[Case]:
    width, height = bench.size
    shapes = [(-(-height // stride), -(-width // stride)) for stride in (8, 16, 32, 64)]
    grids = [torch.cartesian_prod(*(torch.arange(0.5, n) / n for n in shape)) for shape in shapes]
    centres = [grid.flip(1)[:, None] for grid in grids]
    moved = centres[0] + torch.randn(len(centres[0]), 6, 2) / 100
    levels = attention(shapes, torch.cat(centres), torch.bfloat16)
    frames = attention(shapes[:1] * 6, moved, torch.bfloat16)
    for name, (op, given), backward in [
        ("Attention over 4 levels", levels, False),
        ("Attention over 4 levels, with backward", levels, True),
        ("Attention over 6 frames", frames, False),
        ("Attention over 6 frames, with backward", frames, True),
        ("Correlation of 100 regions", correlation(bench.size, torch.bfloat16), False),
    ]:
        make = partial(op_step, bench.device, op, given, backward)
        yield from (Case(f"{name}: plain PyTorch", make, True), Case(f"{name}: ours", make))


def untrained(bench: Bench, config: str, *settings: str) -> tuple[CfgNode, nn.Module]:
    cfg = load_config(config, [*settings, "MODEL.DEVICE", bench.device])
    model = build_model(cfg).eval()
    for block in model.modules():  # or random blocks under frozen norms grow without bound
        if isinstance(block, BottleneckBlock):
            block.conv3.norm.weight.data.fill_(0.1)
    return cfg, model


def live(bench: Bench, pipeline: Pipeline) -> Step:
    """From a frame on the host to its linked boxes on the host."""
    return partial(next, pipeline.run(enumerate(bench.frames()), live=True, fps=30))


def ours(bench: Bench, config: str, *settings: str) -> Step:
    return live(bench, pipeline_for(*untrained(bench, config, *settings)))


def peer(bench: Bench, detect: Callable[[Tensor], object], bf16: bool) -> Step:
    frames = bench.frames()

    def step() -> object:
        with torch.autocast(bench.device, torch.bfloat16, enabled=bf16):
            return detect(torch.from_numpy(next(frames)).to(bench.device).permute(2, 0, 1))

    return step


def cascade_rcnn(bench: Bench, bf16: bool) -> Step:
    settings = "MODEL.META_ARCHITECTURE GeneralizedRCNN MODEL.ROI_HEADS.NUM_CLASSES 1"
    _, model = untrained(bench, "USC-GRAD-STDdb/cascade_fpn_t.yaml", *settings.split())
    return peer(bench, lambda image: model([{"image": image}])[0]["instances"].to("cpu"), bf16)


def deformable_detr(bench: Bench, bf16: bool) -> Step:
    from transformers import DeformableDetrConfig, DeformableDetrForObjectDetection, ResNetConfig

    backbone = ResNetConfig(out_features=["stage2", "stage3", "stage4"])
    config = DeformableDetrConfig(backbone_config=backbone, num_labels=10, with_box_refine=True)
    model = DeformableDetrForObjectDetection(config).eval().to(bench.device)
    return peer(bench, lambda image: model(image[None] / 255).logits.cpu(), bf16)


def yolo26(bench: Bench) -> Step:
    from yolo_peer import yolo

    model, frames = yolo(), bench.frames()
    options = {"imgsz": max(bench.size), "device": bench.device, "half": True, "verbose": False}
    return lambda: model.predict(next(frames), **options)[0].boxes.cpu()


def stdnet_cases(bench: Bench) -> Iterator[Case]:
    yield Case("Detectron2's Cascade R-CNN R50-FPN, fp32", partial(cascade_rcnn, bench, False))
    yield Case("Detectron2's Cascade R-CNN R50-FPN, bf16", partial(cascade_rcnn, bench, True))
    load = "MODEL.STDNET.REGION_SCORE_THRESH -1.0 MODEL.STDNET.PROPOSAL_SCORE_THRESH 0.0 "
    load += "MODEL.ROI_HEADS.NUM_CLASSES 1 " + "MODEL.STDNET.MAX_REGIONS 2" * (
        bench.device == "cpu"
    )
    stdnet = partial(ours, bench, "USC-GRAD-STDdb/stdnet_st_pp.yaml", *load.split())
    yield Case("STDnet-ST++ R50, untuned fp32", partial(stdnet, "TEST.PRECISION", "plain"), True)
    yield Case("STDnet-ST++ R50", stdnet)


def lstt_cases(bench: Bench) -> Iterator[Case]:
    yield Case("transformers' Deformable DETR R50, fp32", partial(deformable_detr, bench, False))
    yield Case("transformers' Deformable DETR R50, bf16", partial(deformable_detr, bench, True))
    base = "VisDrone2019-VID/lstt_R50_images.yaml", "MODEL.ROI_HEADS.NUM_CLASSES", "10"
    yield Case("Our Deformable DETR R50", partial(ours, bench, *base))
    lstt = partial(ours, bench, "VisDrone2019-VID/lstt_R50.yaml", *base[1:])
    name = "LSTT R50 with 14 references"
    yield Case(f"{name}, untuned fp32", partial(lstt, "TEST.PRECISION", "plain"), True)
    yield Case(name, lstt)


def zoo_cases(bench: Bench) -> Iterator[Case]:
    def shipped(name: str) -> Step:
        return live(bench, load_pipeline(name, runtime="torch", device=bench.device))

    if find_spec("ultralytics"):
        yield Case("Ultralytics' YOLO26n-P2, fp16", partial(yolo26, bench))
    for name in "stdnet_st_lite", "lstt_lite":
        yield Case(name, partial(shipped, name))


GROUPS = {"ops": op_cases, "stdnet": stdnet_cases, "lstt": lstt_cases, "zoo": zoo_cases}


@torch.no_grad()
def milliseconds(step: Step, on_gpu: bool) -> float:
    """The median, after a warm-up that compiles the kernels and fills LSTT's window."""
    times, (warm_up, repeats) = [], (10, 30) if on_gpu else (1, 1)
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        step()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[warm_up:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=GROUPS)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()
    prepare_process()
    on_gpu, failed = args.device == "cuda", False
    for case in GROUPS[args.group](Bench(args.device, (1280, 720) if on_gpu else (128, 96))):
        try:
            with ops.plain_forms() if case.plain else nullcontext():
                result = f"{milliseconds(case.make(), on_gpu):.2f} ms"
        except Exception:  # the other cases may still work
            traceback.print_exc()
            result, failed = "FAILED", True
        print(json.dumps([case.name, result]), flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
