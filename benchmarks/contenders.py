"""Our models and ops and their peers, each as a function that builds a step for one frame."""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

import detectron2
import numpy as np
import torch
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from torch import Tensor
from yolo_peer import yolo

from stdnet_d2 import VideoPredictor, load_config
from stdnet_d2.engine.checkpoints.checkpointer import Checkpointer
from stdnet_d2.host import prepare_process
from stdnet_d2.linking import FrameDetections, History, TrackLinker, Tracks, TubeletLinker

Step = Callable[[np.ndarray], object]
SCRATCH = Path("output/benchmarks")


def yolo_in_pytorch(size: tuple[int, int]) -> Step:
    """Untrained: it has no NMS, so its time does not depend on its weights."""
    model = yolo()
    return lambda frame: model.predict(frame, imgsz=max(size), verbose=False)


def export_yolo(size: tuple[int, int]) -> Path:
    sys.modules["openvino_telemetry"] = None
    weights = SCRATCH / "yolo_{}x{}.pt".format(*size)
    folder = weights.with_name(f"{weights.stem}_openvino_model")
    if not folder.is_dir():
        yolo().save(weights)
        yolo(weights).export(format="openvino", imgsz=size[::-1])
    return folder


def yolo_on_openvino(size: tuple[int, int]) -> Step:
    """In fp32, as ours is there."""
    model = yolo(export_yolo(size))
    import openvino

    compile_model = openvino.Core.compile_model
    openvino.Core.compile_model = lambda core, graph, device_name, config: compile_model(
        core, graph, device_name, {**config, "INFERENCE_PRECISION_HINT": "f32"}
    )
    return lambda frame: model.predict(frame, imgsz=size[::-1], verbose=False)


def in_bf16(make: Callable[[], Step]) -> Step:
    return torch.autocast("cuda" if torch.cuda.is_available() else "cpu", torch.bfloat16)(make())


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


def linking(method: str) -> Step:
    """100 boxes that drift and jitter."""
    rng = np.random.default_rng(0)
    linker, state = (
        (TrackLinker(), Tracks()) if method == "tracks" else (TubeletLinker(), History())
    )
    corners = rng.uniform(0, 700, (100, 2)) + rng.normal(size=(1000, 100, 2)).cumsum(0)
    boxes = np.dstack([corners, corners + 12]) + rng.normal(size=(1000, 100, 4))
    frames = iter([FrameDetections(b, rng.random(100), np.zeros(100, int)) for b in boxes])

    def step(_: np.ndarray) -> None:
        nonlocal state
        state = linker.step(next(frames), state)[1]

    return step
