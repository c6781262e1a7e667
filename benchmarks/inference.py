"""Time our models and ops beside their peers, each in a fresh process, from frame in to boxes out.

Run it on a quiet machine. Without trained weights, STDnet is given a fixed load of regions and
RoIs, because its time depends on how many pass its thresholds.
"""

import argparse
import logging
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import detectron2
import numpy as np
import torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from tabulate import tabulate
from torch import Tensor

from stdnet_d2 import VideoPredictor, load_config
from stdnet_d2.checkpoint import Checkpointer
from stdnet_d2.data import load_dataset
from stdnet_d2.data.synthetic import generate_clip
from stdnet_d2.linking import FrameDetections, History, TubeletLinker
from stdnet_d2.model_zoo import zoo_names
from stdnet_d2.modeling.tuning import has_native_bf16, reuse_large_buffers
from stdnet_d2.ops.deformable_attention import deformable_attention, sample_by_grid

Step = Callable[[np.ndarray], object]
SCRATCH = Path("output/benchmarks")


def footage(dataset: str | None, size: tuple[int, int], count: int) -> list[np.ndarray]:
    """Generated frames, or a mosaic of a dataset's clips at their native resolution."""
    if dataset is None:
        return [image for image, _ in generate_clip(np.random.default_rng(0), count, size)]
    sources = [video.frames for video in load_dataset(dataset).videos if video.frames]
    columns, rows = (-(-side // tile) for side, tile in zip(size, sources[0].size, strict=True))
    picks = np.linspace(0, len(sources) - 1, columns * rows).astype(int)
    tiles = np.array([[image for _, image in islice(sources[i].read(), count)] for i in picks])
    mosaics = [
        np.vstack([np.hstack(row) for row in np.split(t, rows)]) for t in tiles.swapaxes(0, 1)
    ]
    return [mosaic[: size[1], : size[0]].copy() for mosaic in mosaics]


def untrained(config: str, *settings: object) -> Step:
    """A predictor with ImageNet's backbone and fresh heads."""
    cfg = load_config(config, [str(x) for x in (*settings, "OUTPUT_DIR", SCRATCH)])
    checkpointer = Checkpointer(build_model(cfg), cfg)
    checkpointer.start_from("timm://resnet50.tv_in1k")
    checkpointer.save("untrained")
    return VideoPredictor(SCRATCH / "untrained.pth")


def stdnet_with_load(objects: int) -> Step:
    return untrained(
        "USC-GRAD-STDdb/stdnet_st_pp.yaml",
        *("MODEL.STDNET.MAX_REGIONS", objects, "MODEL.STDNET.REGION_SCORE_THRESH", -1.0),
        *("MODEL.RPN.POST_NMS_TOPK_TEST", objects, "MODEL.STDNET.PROPOSAL_SCORE_THRESH", 0.0),
    )


def cascade_rcnn(reuse_buffers: bool = False) -> Step:
    if reuse_buffers:
        reuse_large_buffers()
    ours = load_config("Base-Video.yaml")
    cfg, zoo = get_cfg(), Path(detectron2.__file__).parent / "model_zoo/configs"
    cfg.merge_from_file(str(zoo / "Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml"))
    cfg.MODEL.MASK_ON, cfg.MODEL.ROI_HEADS.NUM_CLASSES = False, 1
    cfg.INPUT.MIN_SIZE_TEST = 0  # the default would enlarge a 720p frame
    for key in ("WEIGHTS", "DEVICE", "PIXEL_MEAN", "PIXEL_STD"):
        cfg.MODEL[key] = ours.MODEL[key]
    logging.disable(logging.WARNING)  # its heads are untrained on purpose
    return DefaultPredictor(cfg)


def transformers_detr(reuse_buffers: bool = False) -> Step:
    from transformers import DeformableDetrConfig, DeformableDetrForObjectDetection, ResNetConfig

    if reuse_buffers:
        reuse_large_buffers()
    backbone = ResNetConfig(out_features=["stage2", "stage3", "stage4"])
    config = DeformableDetrConfig(backbone_config=backbone, num_labels=10)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = DeformableDetrForObjectDetection(config).eval().to(device)
    return lambda frame: model(
        torch.tensor(frame).to(device).permute(2, 0, 1)[None] / 255
    ).logits.cpu()


def attention(op: Callable) -> Step:
    """One encoder layer's call at 1024×540: each cell samples a few cells around itself."""
    shapes = [(68, 128), (34, 64), (17, 32), (9, 16)]
    grids = [torch.cartesian_prod(*(torch.arange(0.5, n) / n for n in shape)) for shape in shapes]
    centres = torch.cat(grids).flip(1)
    layout = 1, len(centres), 8, 4, 4
    offsets = torch.randn(*layout, 2) * 2 / torch.tensor(shapes).flip(1)[:, None]
    points = centres[:, None, None, None] + offsets
    value, weights = torch.randn(1, len(centres), 8, 32), torch.rand(layout)
    return lambda _: op(value, shapes, points, weights)


def transformers_attention(value: Tensor, shapes: list, points: Tensor, weights: Tensor) -> Tensor:
    from transformers.models.deformable_detr import modeling_deformable_detr as detr

    return detr.MultiScaleDeformableAttention()(value, None, shapes, None, points, weights, 0)


def linking() -> Step:
    rng, linker, history = np.random.default_rng(0), TubeletLinker(), History()
    corners = rng.uniform(0, 700, (100, 2))

    def step(_: np.ndarray) -> None:
        nonlocal history
        boxes = np.hstack([corners, corners + 12]) + rng.normal(size=(100, 4))
        history = linker.step(FrameDetections(boxes, rng.random(100), np.zeros(100)), history)[1]

    return step


@torch.no_grad()
def measure(make: Callable[[], Step], frames: list[np.ndarray]) -> float:
    """Median milliseconds a frame, after two frames of warm-up."""
    step, times = make(), []
    for frame in frames:
        start = time.perf_counter()
        step(frame)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", help="real footage; by default it is generated")
    parser.add_argument("--stdnet-weights", help="a trained ResNet-50 STDnet-ST++ checkpoint")
    parser.add_argument("--only", choices=["stdnet", "lstt", "op", "lite"], nargs="+")
    args = parser.parse_args()

    trained = {"STDnet-ST++ R50, trained": partial(VideoPredictor, args.stdnet_weights)}
    lite = {name: partial(VideoPredictor, name) for name in zoo_names()}
    # The group, its frame size, its frame count and its contenders; the first is the yardstick.
    groups: list[tuple[str, tuple[int, int], int, dict[str, Callable[[], Step]]]] = [
        ("stdnet", (1280, 720), 7, {
            "Cascade R-CNN R50-FPN": cascade_rcnn,
            "Cascade R-CNN, with our allocator setting": partial(cascade_rcnn, True),
            **(trained if args.stdnet_weights else {}),
            "STDnet-ST++ R50, 20 regions and RoIs": partial(stdnet_with_load, 20),
            "STDnet-ST++ R50, 100 regions and RoIs": partial(stdnet_with_load, 100),
        }),
        ("lstt", (1024, 540), 7, {
            "transformers Deformable DETR R50": transformers_detr,
            "transformers, with our allocator setting": partial(transformers_detr, True),
            "LSTT R50, 14 references": partial(untrained, "VisDrone2019-VID/lstt_R50.yaml"),
        }),
        ("op", (1024, 540), 17, {
            "transformers' grid_sample attention": partial(attention, transformers_attention),
            "our grid_sample attention": partial(attention, sample_by_grid),
            "our fused attention": partial(attention, deformable_attention),
        }),
        ("lite", (320, 256), 60, lite),
        ("lite", (1280, 720), 30, lite),
        ("lite", (32, 32), 200, {"linking 100 boxes": linking}),
    ]  # fmt: skip
    rows = []
    for group, size, count, contenders in groups:
        if args.only and group not in args.only:
            continue
        frames, yardstick = footage(args.dataset, size, count), 0.0
        for name, make in contenders.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                milliseconds = process.submit(measure, make, frames).result()
            yardstick = yardstick or milliseconds
            ratio = "" if group == "lite" else f"{yardstick / milliseconds:.1f}×"
            shown_size = "" if make is linking else "{}×{}".format(*size)
            rows.append([name, shown_size, f"{milliseconds:.2f}", ratio])
            print(f"{name}: {milliseconds:.2f} ms", flush=True)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    precision = "bf16" if has_native_bf16(device) else "fp32"
    print(f"\n{device}, {torch.get_num_threads()} threads, ours in {precision}")
    print(tabulate(rows, ["", "Size", "ms a frame", "Speed"], "github"))


if __name__ == "__main__":
    main()
