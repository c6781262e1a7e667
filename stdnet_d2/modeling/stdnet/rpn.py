"""One region proposal network, run on the regions' conv4 features."""

from typing import Any

import torch
import torch.nn.functional as F
from detectron2.config import CfgNode, configurable
from detectron2.layers import Conv2d
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.sampling import subsample_labels
from torch import Tensor, nn
from torchvision.ops import batched_nms, box_iou

from ..targets import Targets
from .box_loss import box_loss
from .regions import STRIDE, Proposals, Regions

_NMS_ROUNDS = 12


class RegionRPN(nn.Module):
    """Not in Detectron2's registry, whose proposal generators take whole feature maps."""

    anchor_sizes: Tensor  # (A, 2)

    @configurable
    def __init__(
        self,
        *,
        in_channels: int,
        channels: int,
        anchor_sizes: Tensor,
        iou_thresholds: tuple[float, float],
        samples_per_image: int,
        positive_fraction: float,
        box_loss_type: str,
        proposals_per_region: int,
        max_proposals: int,
        score_thresh: float,
        nms_thresh: float,
    ) -> None:
        super().__init__()
        self.iou_thresholds = iou_thresholds
        self.samples_per_image = samples_per_image
        self.positive_fraction = positive_fraction
        self.box_loss_type = box_loss_type
        self.proposals_per_region = proposals_per_region
        self.max_proposals = max_proposals
        self.score_thresh = score_thresh
        self.nms_thresh = nms_thresh
        self.transform = Box2BoxTransform((1.0, 1.0, 1.0, 1.0))
        self.register_buffer("anchor_sizes", anchor_sizes)
        self.hidden = Conv2d(in_channels, channels, 3, activation=F.relu_)
        self.predictor = nn.Linear(channels, len(anchor_sizes) * 5)  # objectness and four deltas
        nn.init.normal_(self.predictor.weight, std=0.01)
        nn.init.zeros_(self.predictor.bias)

    @classmethod
    def from_config(cls, cfg: CfgNode, in_channels: int) -> dict[str, Any]:
        stdnet, rpn = cfg.MODEL.STDNET, cfg.MODEL.RPN
        # Until they are fitted or loaded, anchors are squares spread over the region's range.
        sides = torch.linspace(0, stdnet.REGION_SIZE, stdnet.NUM_ANCHORS + 2, device="cpu")[1:-1]
        anchor_sizes = stdnet.ANCHOR_SIZES or [[side, side] for side in sides.tolist()]
        return {
            "in_channels": in_channels,
            "channels": stdnet.RPN_CHANNELS,
            "anchor_sizes": torch.tensor(anchor_sizes, dtype=torch.float32),
            "iou_thresholds": tuple(rpn.IOU_THRESHOLDS),
            "samples_per_image": rpn.BATCH_SIZE_PER_IMAGE,
            "positive_fraction": rpn.POSITIVE_FRACTION,
            "box_loss_type": rpn.BBOX_REG_LOSS_TYPE,
            "proposals_per_region": stdnet.PROPOSALS_PER_REGION,
            "max_proposals": rpn.POST_NMS_TOPK_TEST,
            "score_thresh": stdnet.PROPOSAL_SCORE_THRESH,
            "nms_thresh": rpn.NMS_THRESH,
        }

    def forward(
        self,
        features: Tensor,
        regions: Regions,
        targets: Targets | None = None,
        strong: Tensor | None = None,
    ) -> tuple[Proposals, dict[str, Tensor]]:
        """Proposals from (R, C, S, S) features, with losses in training. Inference is per image.

        With `strong`, the (R,) regions that count, shapes do not depend on the data.
        """
        hidden = self.hidden(regions.core_and_rim(features)).permute(0, 2, 3, 1)
        output = self.predictor(hidden.float()).float().view(len(regions), -1, 5)
        logits, deltas = output[..., 0], output[..., 1:]
        centres = (regions.core_cells()[:, :, None] + 0.5) * STRIDE
        half = self.anchor_sizes / 2
        anchors = torch.cat([centres - half, centres + half], dim=3).flatten(1, 2)

        proposals = self._propose(logits.detach(), deltas.detach(), anchors, regions, strong)
        if targets is None:
            return proposals, {}
        return proposals, self._losses(logits, deltas, anchors, regions, targets)

    def _propose(
        self,
        logits: Tensor,
        deltas: Tensor,
        anchors: Tensor,
        regions: Regions,
        strong: Tensor | None,
    ) -> Proposals:
        scores = logits.sigmoid()
        if not self.training:
            scores *= regions.owned_cells(strong).repeat_interleave(len(self.anchor_sizes), dim=1)
        top, anchor = scores.topk(min(self.proposals_per_region, scores.shape[1]))
        region = regions.numbers()[:, None].expand_as(anchor).flatten()
        top, anchor = top.flatten(), anchor.flatten()
        boxes = self.transform.apply_deltas(deltas[region, anchor], anchors[region, anchor])
        usable = (boxes[:, 2:] - boxes[:, :2]).amin(1) > 0.1
        if not self.training:
            usable &= top > self.score_thresh
        if strong is not None:
            survivors = _scores_after_nms(boxes, top * (usable & strong[region]), self.nms_thresh)
            top, keep = survivors.topk(min(self.max_proposals, len(top)))
            return Proposals(boxes[keep], region[keep], top > 0)
        boxes, top, region = boxes[usable], top[usable], region[usable]
        keep = batched_nms(boxes, top, region * self.training, self.nms_thresh)
        keep = keep if self.training else keep[: self.max_proposals]
        return Proposals(boxes[keep], region[keep])

    def label_anchors(
        self, anchors: Tensor, regions: Regions, targets: Targets
    ) -> tuple[Tensor, Tensor]:
        """Each anchor's label (1 object, 0 background, -1 neither) and its object's box."""
        hull = torch.cat([anchors[..., :2].amin(1), anchors[..., 2:].amax(1)], dim=1)
        own = targets.touching(regions.image, hull)
        iou = own.iou(anchors)
        best_iou, match = iou.max(2)
        labels = torch.full_like(match, -1)
        labels[(best_iou < self.iou_thresholds[0]) & ~own.touches_ignored(anchors)] = 0
        labels[best_iou >= self.iou_thresholds[1]] = 1
        # A tiny box may reach no threshold, so it gets its best anchor too, but only in regions
        # that hold it: Detectron2's Matcher would mark every anchor of the others as positive.
        region, held = torch.where(regions.holds(own.boxes) & own.real)
        closest = iou[region, :, held].argmax(1)
        labels[region, closest], match[region, closest] = 1, held
        return labels, own.boxes.gather(1, match[..., None].expand(-1, -1, 4))

    def _losses(
        self, logits: Tensor, deltas: Tensor, anchors: Tensor, regions: Regions, targets: Targets
    ) -> dict[str, Tensor]:
        labels, goals = self.label_anchors(anchors, regions, targets)
        labels = labels.flatten()
        budget = self.samples_per_image * len(targets.boxes)
        positive, negative = subsample_labels(labels, budget, self.positive_fraction, 0)
        sampled = torch.cat([positive, negative])
        objectness = F.binary_cross_entropy_with_logits(
            logits.flatten()[sampled], labels[sampled].float(), reduction="sum"
        )
        deltas, anchors, goals = (x.flatten(0, 1)[positive] for x in (deltas, anchors, goals))
        location = box_loss(deltas, anchors, goals, self.transform, self.box_loss_type)
        return {
            "loss_rpn_cls": objectness / max(len(sampled), 1),
            "loss_rpn_loc": location / max(len(positive), 1),
        }


def _scores_after_nms(boxes: Tensor, scores: Tensor, iou_thresh: float) -> Tensor:
    """NMS that zeroes scores in place of dropping boxes (Cluster-NMS, Zheng et al., 2020).

    It equals greedy NMS unless a chain of boxes that each suppress the next outlasts the rounds.
    """
    rank = scores.argsort(descending=True, stable=True).argsort()
    suppresses = (box_iou(boxes, boxes) > iou_thresh) & (rank[:, None] < rank)
    kept = scores > 0
    for _ in range(_NMS_ROUNDS):
        kept = ~(suppresses & kept[:, None]).any(0)
    return scores * kept
