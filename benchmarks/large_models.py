"""The papers' models and ops and their peers, as functions that build a step for one frame."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import detectron2
import numpy as np
import torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from torch import Tensor

from stdnet_d2 import VideoPredictor, load_config
from stdnet_d2.engine.checkpoints.checkpointer import Checkpointer
from stdnet_d2.host import prepare_process
from stdnet_d2.modeling.tuning import has_native_bf16
from stdnet_d2.ops.deformable_attention import deformable_attention, sample_by_grid

Step = Callable[[np.ndarray], object]
SCRATCH = Path("output/benchmarks")


def in_bf16(make: Callable[[], Step]) -> Step:
    return torch.autocast("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16)(make())


def predictor(model: str | Path) -> Step:
    prepare_process()
    return VideoPredictor(model)


def untrained(config: str, *settings: object) -> Step:
    """A predictor with ImageNet's backbone and fresh heads."""
    cfg = load_config(config, [str(x) for x in (*settings, "OUTPUT_DIR", SCRATCH)])
    checkpointer = Checkpointer(build_model(cfg), cfg)
    checkpointer.start_from("timm://resnet50.tv_in1k")
    checkpointer.save("untrained")
    return predictor(SCRATCH / "untrained.pth")


def stdnet_with_load(objects: int) -> Step:
    return untrained(
        "USC-GRAD-STDdb/stdnet_st_pp.yaml",
        *("MODEL.STDNET.MAX_REGIONS", objects, "MODEL.STDNET.REGION_SCORE_THRESH", -1.0),
        *("MODEL.RPN.POST_NMS_TOPK_TEST", objects, "MODEL.STDNET.PROPOSAL_SCORE_THRESH", 0.0),
    )


def cascade_rcnn(reuse_buffers: bool = False) -> Step:
    if reuse_buffers:
        prepare_process()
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
        prepare_process()
    backbone = ResNetConfig(out_features=["stage2", "stage3", "stage4"])
    config = DeformableDetrConfig(backbone_config=backbone, num_labels=10)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = DeformableDetrForObjectDetection(config).eval().to(device)
    return torch.no_grad()(
        lambda frame: model(
            torch.tensor(frame).to(device).permute(2, 0, 1)[None] / 255
        ).logits.cpu()
    )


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


def with_variants(name: str, make: Callable) -> dict:
    """A peer as it comes, with our allocator setting, and in bf16 where the processor has it."""
    rows = {name: make, "the same, with our allocator setting": partial(make, True)}
    bf16 = {"the same, also in bf16": partial(in_bf16, partial(make, True))}
    return rows | bf16 if has_native_bf16(torch.device("cpu")) else rows


def stdnet_rows(weights: str | None) -> dict[str, Callable[[], Step]]:
    """Without weights STDnet gets a fixed load, since its time follows what it finds."""
    rows = with_variants("Cascade R-CNN R50-FPN", cascade_rcnn)
    if weights:
        rows["STDnet-ST++ R50, trained"] = partial(predictor, weights)
    for load in 20, 100:
        rows[f"STDnet-ST++ R50, {load} regions and RoIs"] = partial(stdnet_with_load, load)
    return rows


def lstt_rows() -> dict[str, Callable[[], Step]]:
    rows = with_variants("transformers' Deformable DETR R50", transformers_detr)
    return rows | {"LSTT R50, 14 references": partial(untrained, "VisDrone2019-VID/lstt_R50.yaml")}


def attention_rows() -> dict[str, Callable[[], Step]]:
    forms = {
        "transformers' grid_sample attention": transformers_attention,
        "our grid_sample attention": sample_by_grid,
        "our fused attention": deformable_attention,
    }
    return {name: partial(attention, op) for name, op in forms.items()}
