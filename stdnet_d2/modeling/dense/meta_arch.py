"""STDnetDense as a whole."""

from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone, detector_postprocess
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from ...data.planes import LOOK_PLANES, MULTIPLE, ZERO, PlaneWindow
from ...inference.cell_maps import detections_in
from .backbone import DenseBackbone
from .head import DenseHead
from .loss import dense_losses

PLANE_UNIT = 64.0  # the network takes (planes - ZERO) / PLANE_UNIT


@META_ARCH_REGISTRY.register()
class STDnetDense(nn.Module):
    """At inference it takes Detectron2's standard inputs, and sees a BGR "image" as a still.

    An "image" with more channels is taken for a video frame's planes. In training it takes the
    batches of `build_video_train_loader`: (N, H, W, C) "planes" and their (N, G, 6) "objects".
    """

    @configurable
    def __init__(
        self,
        *,
        backbone: Backbone,
        head: DenseHead,
        distances: list[int],
        score_thresh: float,
        max_detections: int,
    ) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head
        self.distances = distances
        self.score_thresh = score_thresh
        self.max_detections = max_detections
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        distances = list(cfg.MODEL.DENSE.DISTANCES)
        backbone = build_backbone(cfg, ShapeSpec(channels=LOOK_PLANES + len(distances)))
        return {
            "backbone": backbone,
            "head": DenseHead(backbone.output_shape(), cfg.MODEL.ROI_HEADS.NUM_CLASSES),
            "distances": distances,
            "score_thresh": cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST,
            "max_detections": cfg.TEST.DETECTIONS_PER_IMAGE,
        }

    @property
    def device(self) -> torch.device:
        return self.head.locate.weight.device

    @property
    def replayable(self) -> bool:
        """Whether a CUDA graph can hold a training step. Others' parts may wait for the device."""
        return type(self) is STDnetDense and type(self.backbone) is DenseBackbone

    @property
    def network(self) -> nn.Module:
        """From (N, C, H, W) normalised planes to their maps."""
        return nn.Sequential(self.backbone, self.head)

    def maps(self, planes: Tensor) -> Tensor:
        """(N, H, W, C) uint8 -> (N, 5 + classes, H / 4, W / 4)."""
        kind = self.device.type  # half precision holds every byte exactly
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
        planes = planes.to(self.device).to(dtype).sub_(ZERO).div_(PLANE_UNIT)
        return self.head(self.backbone(planes.permute(0, 3, 1, 2)))

    def forward(self, batched_inputs: Any) -> Any:
        if self.training:
            maps = self.maps(batched_inputs["planes"])
            with torch.autocast(self.device.type, enabled=False):
                return dense_losses(maps, batched_inputs["objects"])
        return [{"instances": self._detect(frame)} for frame in batched_inputs]

    def _detect(self, frame: dict[str, Any]) -> Instances:
        planes = frame["image"].permute(1, 2, 0)
        height, width, channels = planes.shape
        if channels == 3:
            image = planes.byte().contiguous().cpu().numpy()
            planes = torch.from_numpy(PlaneWindow(self.distances, live=True).push(image)[0].pixels)
        else:
            planes = F.pad(planes, (0, 0, 0, -width % MULTIPLE, 0, -height % MULTIPLE), value=ZERO)
        maps = self.maps(planes[None])[0].detach().float().cpu().numpy()
        found = detections_in(maps, (width, height), self.score_thresh)
        boxes, scores, classes = (torch.from_numpy(c[: self.max_detections]) for c in found[:3])
        instances = Instances(
            (height, width), pred_boxes=Boxes(boxes), scores=scores, pred_classes=classes
        )
        return detector_postprocess(
            instances, frame.get("height", height), frame.get("width", width)
        )
