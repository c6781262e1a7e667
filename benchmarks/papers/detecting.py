"""One pass of a trained model over `val`. It is saved, so linkers run without the network."""

import pickle
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from stdnet_d2.engine.detector import fastest_form, load_detector, resolve_config
from stdnet_d2.engine.video_loader import build_video_test_loader
from stdnet_d2.files import atomic_path
from stdnet_d2.linking import FrameDetections
from stdnet_d2.modeling import STDnet
from stdnet_d2.modeling.centre_maps import mark_centres
from stdnet_d2.modeling.stdnet.regions import STRIDE
from stdnet_d2.ops import gather_regions
from stdnet_d2.structures import BoxTable, Dataset


class Seen(NamedTuple):
    """One frame. The last two fields are STDnet's."""

    number: int
    found: FrameDetections
    regions: Tensor | None = None  # (R, C, S, S) early features
    in_true_regions: FrameDetections | None = None


Clips = dict[str, list[Seen]]


def detections(weights: Path, val: Dataset, device: str) -> Clips:
    saved = weights.with_name("detections.pkl")
    if not saved.is_file():
        with atomic_path(saved) as scratch:
            scratch.write_bytes(pickle.dumps(_detect(weights, val, device)))
    return pickle.loads(saved.read_bytes())


@torch.no_grad()
def _detect(weights: Path, val: Dataset, device: str) -> Clips:
    cfg = resolve_config(weights)
    cfg.MODEL.DEVICE, cfg.TEST.PRECISION, cfg.INPUT.SCALE = device, "fp32", 1.0
    cfg.MODEL.LINKING.ENABLED = False
    model = fastest_form(load_detector(cfg), cfg)
    labels = {video.name: video.labels for video in val.videos}
    clips: Clips = {name: [] for name in labels}
    for (given,) in build_video_test_loader(cfg, val):
        own, number = labels[given["video"]], given["frame_id"]
        if isinstance(model, STDnet):
            seen = _with_regions(model, given, own[own.frame == number])
        else:
            seen = Seen(number, _found(model, given))
        clips[given["video"]].append(seen)
    return clips


def _found(model: nn.Module, given: dict) -> FrameDetections:
    found = model([given])[0]["instances"].to("cpu")
    regions = found.pred_regions.numpy() if found.has("pred_regions") else None
    boxes = found.pred_boxes.tensor.numpy()
    return FrameDetections(boxes, found.scores.numpy(), found.pred_classes.numpy(), regions)


def _with_regions(model: STDnet, given: dict, labels: BoxTable) -> Seen:
    """The early layers run once. The rest runs on the RCN's regions, then on the labels'."""
    features = model.backbone(model.normalizer([given["image"]]))
    early = features[model.early_feature]
    logits = model.rcn(early)
    chosen, _ = model.rcn.select(logits)
    regions = gather_regions(early, chosen.image, chosen.corner, chosen.size)

    def found_with(scores: Tensor) -> FrameDetections:
        with (
            patch.object(model.backbone, "forward", lambda _: features),
            patch.object(model.rcn, "forward", lambda _: scores),
        ):
            return _found(model, given)

    boxes = torch.from_numpy(labels.xyxy.astype(np.float32))[None].to(logits.device)
    real = torch.from_numpy(~labels.ignore)[None].to(logits.device)
    true_logits = 20 * mark_centres(logits, boxes, real, STRIDE) - 10
    return Seen(
        given["frame_id"], found_with(logits), regions.half().cpu(), found_with(true_logits)
    )
