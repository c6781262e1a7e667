"""One header: conv5, a classifier and a box regressor."""

import torch
from detectron2.layers import CNNBlockBase
from detectron2.modeling.box_regression import Box2BoxTransform
from torch import Tensor, nn


class Header(nn.Module):
    def __init__(
        self,
        conv5: list[CNNBlockBase],
        num_classes: int,
        boxes_by_class: bool,
        iou_thresh: float,
        box_weights: tuple[float, ...],
    ) -> None:
        super().__init__()
        self.iou_thresh = iou_thresh
        self.transform = Box2BoxTransform(box_weights)
        self.conv5 = nn.Sequential(*conv5)
        self.cls_score = nn.Linear(conv5[-1].out_channels, num_classes + 1)
        self.bbox_pred = nn.Linear(conv5[-1].out_channels, 4 * num_classes if boxes_by_class else 4)
        for layer, std in ((self.cls_score, 0.01), (self.bbox_pred, 0.001)):
            nn.init.normal_(layer.weight, std=std)
            nn.init.zeros_(layer.bias)

    def forward(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """(K, classes + 1) logits, and four deltas for all classes or for each."""
        summary = self.conv5(pooled).float().mean((2, 3))
        return self.cls_score(summary).float(), self.bbox_pred(summary).float()

    def moved(self, boxes: Tensor, logits: Tensor, deltas: Tensor) -> Tensor:
        """The next header's boxes: those of the likeliest class."""
        return self.transform.apply_deltas(of_class(deltas, logits[:, :-1].argmax(1)), boxes)


def of_class(deltas: Tensor, classes: Tensor) -> Tensor:
    if deltas.shape[1] == 4:
        return deltas
    return deltas.unflatten(1, (-1, 4))[torch.arange(len(deltas), device=deltas.device), classes]
