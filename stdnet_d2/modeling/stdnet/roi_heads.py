"""The header on conv5 (STDnet), and the cascade of three (STDnet++, section 3.3.2)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY, ROIHeads
from detectron2.modeling.poolers import ROIPooler
from detectron2.modeling.roi_heads.fast_rcnn import fast_rcnn_inference
from detectron2.modeling.sampling import subsample_labels
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn
from torchvision.ops import roi_pool

from ...errors import InputError
from ...ops import align_in_regions
from ..resnet import build_stage
from ..targets import Targets
from .box_loss import box_loss
from .box_voting import Candidates
from .header import Header, of_class
from .regions import STRIDE, Proposals, Regions

Pool = Callable[[Tensor], Tensor]  # from (K, 4) boxes to their (K, C, size, size) features


@ROI_HEADS_REGISTRY.register()
class STDnetROIHeads(ROIHeads):
    """`forward` works on whole feature maps, as any R-CNN expects. STDnet calls `region_*`."""

    @configurable
    def __init__(
        self,
        *,
        headers: list[Header],
        in_feature: str,
        pooler: ROIPooler,
        max_pooling: bool,
        box_loss_type: str,
        selection: tuple[float, float, int],
        **sampling: Any,
    ) -> None:
        """`selection` is the score threshold, the NMS threshold and the most detections."""
        super().__init__(**sampling)
        self.headers = cast(Sequence[Header], nn.ModuleList(headers))
        self.in_feature = in_feature
        self.pooler = pooler
        self.max_pooling = max_pooling
        self.box_loss_type = box_loss_type
        self.selection = selection

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        heads, box_head = cfg.MODEL.ROI_HEADS, cfg.MODEL.ROI_BOX_HEAD
        if len(heads.IN_FEATURES) != 1 or heads.IN_FEATURES[0] not in input_shape:
            raise InputError(
                f"MODEL.ROI_HEADS.IN_FEATURES: {cls.__name__} takes one of {list(input_shape)}"
            )
        if (pooling := box_head.POOLER_TYPE) not in ("ROIAlignV2", "ROIPool"):
            raise InputError(
                f"MODEL.ROI_BOX_HEAD.POOLER_TYPE: {cls.__name__} takes ROIAlignV2 or ROIPool"
            )
        shape, by_class = input_shape[heads.IN_FEATURES[0]], cfg.MODEL.STDNET.BOXES_BY_CLASS
        conv5 = partial(build_stage, cfg, 5, in_channels=shape.channels)
        thresholds = heads.SCORE_THRESH_TEST, heads.NMS_THRESH_TEST
        return super().from_config(cfg) | {
            "headers": [Header(conv5(), heads.NUM_CLASSES, by_class, *s) for s in cls._stages(cfg)],
            "in_feature": heads.IN_FEATURES[0],
            "pooler": ROIPooler(box_head.POOLER_RESOLUTION, [1 / shape.stride], 2, pooling),
            "max_pooling": pooling == "ROIPool",
            "box_loss_type": box_head.BBOX_REG_LOSS_TYPE,
            "selection": (*thresholds, cfg.TEST.DETECTIONS_PER_IMAGE),
        }

    @staticmethod
    def _stages(cfg: CfgNode) -> list[tuple[float, tuple[float, ...]]]:
        return [(cfg.MODEL.ROI_HEADS.IOU_THRESHOLDS[0], cfg.MODEL.ROI_BOX_HEAD.BBOX_REG_WEIGHTS)]

    def forward(
        self,
        images: ImageList,
        features: dict[str, Tensor],
        proposals: list[Instances],
        targets: list[Instances] | None = None,
    ) -> tuple[list[Instances], dict[str, Tensor]]:
        if self.training:
            proposals = self.label_and_sample_proposals(proposals, targets)
        boxes = torch.cat([image.proposal_boxes.tensor for image in proposals])
        maps, counts = features[self.in_feature].float(), [len(image) for image in proposals]

        def pool(boxes: Tensor) -> Tensor:
            return self.pooler([maps], [Boxes(part) for part in boxes.split(counts)])

        if self.training:
            image = torch.repeat_interleave(torch.tensor(counts, device=boxes.device))
            objects = Targets.of([{"instances": x} for x in targets or ()], boxes.device)
            return proposals, self._losses(pool, boxes, image, objects)
        found = (part.split(counts) for part in self._predict(pool, boxes))
        sizes = [image.image_size for image in proposals]
        return fast_rcnn_inference(*found, sizes, *self.selection)[0], {}

    def region_candidates(self, late: Tensor, regions: Regions, proposals: Proposals) -> Candidates:
        boxes, region, real = proposals
        if not len(boxes):
            return Candidates(boxes, boxes.new_zeros(0, self.num_classes), region)
        boxes, probabilities = self._predict(partial(self._pool, late, regions, region), boxes)
        probabilities = probabilities[:, :-1] * (1 if real is None else real[:, None])
        if boxes.shape[1] == 4:
            return Candidates(boxes, probabilities, region)
        apart = probabilities.diag_embed().flatten(0, 1)  # a candidate for each class's box
        return Candidates(boxes.view(-1, 4), apart, region.repeat_interleave(self.num_classes))

    def region_losses(
        self, late: Tensor, regions: Regions, proposals: Proposals, targets: Targets
    ) -> dict[str, Tensor]:
        boxes, region, _ = self._sample(regions, proposals, targets)
        pool = partial(self._pool, late, regions, region)
        return self._losses(pool, boxes, regions.image[region], targets)

    def label_boxes(
        self, boxes: Tensor, image: Tensor, targets: Targets, iou_thresh: float
    ) -> tuple[Tensor, Tensor]:
        """Each box's class (`num_classes` background, -1 neither) and its object's box."""
        own = targets.touching(image, boxes)
        iou, match = own.iou(boxes[:, None])[:, 0].max(1)
        rows = torch.arange(len(boxes), device=boxes.device)
        otherwise = torch.where(own.touches_ignored(boxes[:, None])[:, 0], -1, self.num_classes)
        labels = torch.where(iou >= iou_thresh, own.classes[rows, match], otherwise)
        return labels, own.boxes[rows, match]

    def _predict(self, pool: Pool, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """The last header's boxes, for all classes or for each, and the mean probabilities."""
        probabilities = []
        for header in self.headers:
            logits, deltas = header(pool(start := boxes))
            probabilities.append(logits.softmax(1))
            boxes = header.moved(start, logits, deltas)
        if deltas.shape[1] > 4:
            boxes = header.transform.apply_deltas(deltas, start)
        return boxes, torch.stack(probabilities).mean(0)

    def _losses(
        self, pool: Pool, boxes: Tensor, image: Tensor, targets: Targets
    ) -> dict[str, Tensor]:
        losses, count = {}, max(len(boxes), 1)
        for stage, header in enumerate(self.headers):
            logits, deltas = header(pool(boxes))
            labels, goals = self.label_boxes(boxes, image, targets, header.iou_thresh)
            positive = (labels >= 0) & (labels < self.num_classes)
            moved = of_class(deltas[positive], labels[positive]), boxes[positive], goals[positive]
            losses[f"loss_cls_stage{stage}"] = (
                F.cross_entropy(logits, labels, ignore_index=-1, reduction="sum") / count
            )
            losses[f"loss_box_stage{stage}"] = (
                box_loss(*moved, header.transform, self.box_loss_type) / count
            )
            boxes = header.moved(boxes, logits, deltas.detach())
        return losses

    def _sample(self, regions: Regions, proposals: Proposals, targets: Targets) -> Proposals:
        """A balanced draw from the proposals and the objects that the regions hold."""
        own = targets.touching(regions.image, regions.boxes)
        held = regions.holds(own.boxes) & own.real & self.proposal_append_gt
        boxes = torch.cat([proposals.boxes, own.boxes[held]])
        region = torch.cat([proposals.region, held.nonzero()[:, 0]])
        labels, _ = self.label_boxes(
            boxes, regions.image[region], targets, self.headers[0].iou_thresh
        )
        budget = self.batch_size_per_image * len(targets.boxes)
        drawn = torch.cat(
            subsample_labels(labels, budget, self.positive_fraction, self.num_classes)
        )
        return Proposals(boxes[drawn], region[drawn])

    def _pool(self, late: Tensor, regions: Regions, region: Tensor, boxes: Tensor) -> Tensor:
        local, size = boxes / STRIDE - regions.corner[region].repeat(1, 2), self.pooler.output_size
        if self.max_pooling:
            return roi_pool(late.float(), torch.column_stack([region, local]), size).to(late.dtype)
        return align_in_regions(late, region, local, size[0])


@ROI_HEADS_REGISTRY.register()
class STDnetCascadeROIHeads(STDnetROIHeads):
    """Each header has its own conv5 and refines the boxes of the one before, at a stricter IoU."""

    @staticmethod
    def _stages(cfg: CfgNode) -> list[tuple[float, tuple[float, ...]]]:
        cascade = cfg.MODEL.ROI_BOX_CASCADE_HEAD
        return list(zip(cascade.IOUS, cascade.BBOX_REG_WEIGHTS, strict=True))
