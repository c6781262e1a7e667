"""Peak memory of one LSTT training step with its optimizer, by frame size and by frame count.

On a GPU this is torch's peak allocation. On a CPU it is the whole process's peak resident size.
"""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import torch
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances

from stdnet_d2 import load_config
from stdnet_d2.engine.trainer import Trainer


def step(depth: int, width: int, height: int, short: int, long: int) -> float:
    frames = "MODEL.LSTT.SHORT_TERM_FRAMES", str(short), "MODEL.LSTT.LONG_TERM_FRAMES", str(long)
    cfg = load_config(f"VisDrone2019-VID/lstt_R{depth}.yaml", frames)
    model = build_model(cfg)
    optimizer = Trainer.build_optimizer(cfg, model)
    for parameter in model.parameters():  # a first update allocates the optimizer's state
        parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None
    optimizer.step()

    image, *references = torch.randint(256, (1 + short + long, 3, height, width), dtype=torch.uint8)
    corners = torch.rand(100, 2) * (height - 16)
    objects = Instances(
        (height, width),
        gt_boxes=Boxes(torch.cat([corners, corners + 16], dim=1)),
        gt_classes=torch.zeros(100, dtype=torch.long),
    )
    inputs = {"image": image, "instances": objects, "references": references}
    losses = model([{**inputs, "short_distances": [1] * short}])
    sum(losses.values()).backward()
    optimizer.step()
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 2**30
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| Backbone | Size | Frames | Peak GB, fp32 |\n|---|---|---|---|")
    for case in [
        (101, 960, 540, 0, 0),
        (101, 960, 540, 6, 8),
        (101, 1920, 1080, 6, 8),
    ]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            peak = process.submit(step, *case).result()
        depth, width, height, short, long = case
        print(f"| R{depth} | {width}×{height} | {1 + short + long} | {peak:.1f} |", flush=True)


if __name__ == "__main__":
    main()
