"""One pass of a trained model over `val`. It is saved, so linkers run without the network."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn
from true_offsets import TrueOffsets

from stdnet_d2.engine.detector import fastest_form, load_detector, resolve_config
from stdnet_d2.engine.video_loader import build_video_test_loader
from stdnet_d2.files import atomic_path
from stdnet_d2.linking import FrameDetections
from stdnet_d2.modeling import LSTT, STDnet
from stdnet_d2.modeling.centre_maps import mark_centres
from stdnet_d2.modeling.lstt.motion_offsets import Motion
from stdnet_d2.modeling.stdnet.regions import STRIDE
from stdnet_d2.ops import gather_regions
from stdnet_d2.structures import BoxTable, Dataset


class Seen(NamedTuple):
    """One frame. The regions are STDnet's, and the offsets LSTT's."""

    number: int
    found: FrameDetections
    regions: Tensor | None = None  # (R, C, S, S) early features
    in_true_regions: FrameDetections | None = None
    with_true_offsets: FrameDetections | None = None
    offsets_followed: Sequence[bool] = ()


Clips = dict[str, list[Seen]]


def detections(weights: Path, val: Dataset, device: str, true_offsets: bool) -> Clips:
    saved = weights.with_name("detections.pkl")
    if not saved.is_file():
        with atomic_path(saved) as scratch:
            scratch.write_bytes(pickle.dumps(_detect(weights, val, device, true_offsets)))
    return pickle.loads(saved.read_bytes())


@torch.no_grad()
def _detect(weights: Path, val: Dataset, device: str, true_offsets: bool) -> Clips:
    cfg = resolve_config(weights)
    cfg.MODEL.DEVICE, cfg.TEST.PRECISION, cfg.INPUT.SCALE = device, "fp32", 1.0
    cfg.MODEL.LINKING.ENABLED = False
    model = fastest_form(load_detector(cfg), cfg)
    labels = {video.name: video.labels for video in val.videos}
    oracles = {v.name: TrueOffsets(v.labels, v.size[0]) for v in val.videos if true_offsets}
    clips: Clips = {name: [] for name in labels}
    for (given,) in build_video_test_loader(cfg, val):
        own, number = labels[given["video"]], given["frame_id"]
        if isinstance(model, STDnet):
            seen = _with_regions(model, given, own[own.frame == number])
        elif true_offsets:
            seen = _with_offsets(model, given, oracles[given["video"]])
        else:
            seen = Seen(number, _found(model, given))
        clips[given["video"]].append(seen)
    return clips


def _found(model: nn.Module, given: dict) -> FrameDetections:
    found = model([given])[0]["instances"].to("cpu")
    regions = found.pred_regions.numpy() if found.has("pred_regions") else None
    boxes = found.pred_boxes.tensor.numpy()
    return FrameDetections(boxes, found.scores.numpy(), found.pred_classes.numpy(), regions)


def _with_offsets(model: LSTT, given: dict, oracle: TrueOffsets) -> Seen:
    """The window keeps each frame's features, so the second pass only aligns and decodes."""
    number, found, followed = given["frame_id"], _found(model, given), []

    def mend(_: nn.Module, inputs: tuple, motion: Motion) -> Motion:
        shape = inputs[0].shape[1:3]
        motion, own = oracle.mended(motion, shape, number, given["window"].distances)
        followed.extend(own)
        return motion

    with model.alignment.motion.register_forward_hook(mend):
        mended = _found(model, given)
    return Seen(number, found, with_true_offsets=mended, offsets_followed=followed)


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
