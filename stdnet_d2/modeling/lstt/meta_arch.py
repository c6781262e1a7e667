"""LSTT as a whole (Fig. 1). Without short-term frames it is its base, Deformable DETR."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.evaluation import inference_context
from detectron2.layers import ShapeSpec
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone, detector_postprocess
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn
from torchvision.ops import box_convert

from ...ops import upload
from ..contrast import with_local_contrast
from ..normalizer import Normalizer
from ..targets import Targets
from .aggregation import LongShortTermAggregation
from .alignment import AlignmentEncoder, AlignmentInput, distance_bins
from .decoder import Decoder, Prediction
from .encoder import Encoder
from .layers import Queries, Width
from .pyramid import Pyramid
from .queries import Generated, LearnedQueries, QueryGenerator
from .set_loss import SetLoss
from .window import EncodedFrame


@META_ARCH_REGISTRY.register()
class LSTT(nn.Module):
    """Takes Detectron2's standard inputs; in training also "ignore_boxes" and, for the video
    stage, "references" (images, short-term first) and "short_distances".

    At inference a still image gives "instances". A frame of a video, marked by "frame_id",
    gives what a `ReferenceWindow` needs to finish it once its references are there.
    """

    @configurable
    def __init__(
        self,
        *,
        normalizer: Normalizer,
        local_contrast: bool,
        backbone: Backbone,
        encoder: Encoder,
        decoder: Decoder,
        learned_queries: LearnedQueries | None,
        generator: QueryGenerator | None,
        alignment: AlignmentEncoder | None,
        aggregation: LongShortTermAggregation | None,
        set_loss: SetLoss,
        num_queries: int,
        train_queries: int,
        reference_queries: int,
        score_thresh: float,
        max_detections: int,
    ) -> None:
        super().__init__()
        self.normalizer = normalizer
        self.local_contrast = local_contrast
        self.backbone = backbone
        self.encoder = encoder
        self.decoder = decoder
        self.learned_queries = learned_queries
        self.generator: Any = generator
        self.alignment: Any = alignment
        self.aggregation: Any = aggregation
        self.set_loss = set_loss
        self.num_queries = num_queries
        self.train_queries = train_queries
        self.reference_queries = reference_queries
        self.score_thresh = score_thresh
        self.max_detections = max_detections
        self.bf16_inference = False  # set by `tune_for_inference`
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        lstt, classes = cfg.MODEL.LSTT, cfg.MODEL.ROI_HEADS.NUM_CLASSES
        local, temporal = lstt.QUERY_SELECTION, lstt.SHORT_TERM_FRAMES > 0
        width = Width(
            lstt.CHANNELS, lstt.HIDDEN, lstt.HEADS, lstt.LEVELS, lstt.POINTS, lstt.DROPOUT
        )
        backbone = build_backbone(cfg, ShapeSpec(channels=3 + cfg.INPUT.LOCAL_CONTRAST))
        shapes = list(backbone.output_shape().values())
        # Padding to the coarsest cell keeps all cells the same size in crops and in frames.
        multiple = shapes[0].stride * 2 ** (lstt.LEVELS - 1) if local else 1
        alignment = aggregation = None
        if temporal:
            alignment = AlignmentEncoder(width, lstt.MOTION_CHANNELS * lstt.MOTION_OFFSETS)
            positions = lstt.SHORT_TERM_POSITIONS, lstt.LONG_TERM_POSITIONS
            aggregation = LongShortTermAggregation(
                width, local, lstt.LONG_TERM_FRAMES > 0, *positions
            )
        return {
            "normalizer": Normalizer(cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD, multiple),
            "local_contrast": cfg.INPUT.LOCAL_CONTRAST,
            "backbone": backbone,
            "encoder": Encoder([s.channels for s in shapes], width, lstt.ENCODER_LAYERS, local),
            "decoder": Decoder(width, lstt.DECODER_LAYERS, classes, local),
            "learned_queries": None if local else LearnedQueries(lstt.CHANNELS, lstt.NUM_QUERIES),
            "generator": QueryGenerator(lstt.CHANNELS, classes, local)
            if local or temporal
            else None,
            "alignment": alignment,
            "aggregation": aggregation,
            "set_loss": SetLoss(lstt.LOSS_WEIGHTS, lstt.L1_UNIT, cfg.MODEL.CLASSES_COMPETE),
            "num_queries": lstt.NUM_QUERIES,
            "train_queries": lstt.TRAIN_QUERIES or lstt.NUM_QUERIES,
            "reference_queries": lstt.REFERENCE_QUERIES,
            "score_thresh": cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST,
            "max_detections": cfg.TEST.DETECTIONS_PER_IMAGE,
        }

    @property
    def device(self) -> torch.device:
        return self.normalizer.scale.device

    def forward(self, batched_inputs: list[dict[str, Any]]) -> Any:
        if self.training:
            return self._losses(batched_inputs)
        return [self._infer(frame) for frame in batched_inputs]

    def encode(self, images: Sequence[Tensor], long_term: bool = False) -> EncodedFrame:
        batch = self.normalizer([image.to(self.device, non_blocking=True) for image in images])
        batch = with_local_contrast(batch) if self.local_contrast else batch
        extent = upload(batch.shape[:1:-1] * 2, self.device)
        memory = self.encoder(list(self.backbone(batch).values()), extent)
        return EncodedFrame(memory, self._spatial_queries(memory) if long_term else None)

    def decode(
        self,
        frame: EncodedFrame,
        short: Sequence[EncodedFrame] = (),
        distances: Sequence[Sequence[int]] = (),
        long: Sequence[EncodedFrame] = (),
        targets: Targets | None = None,
    ) -> tuple[list[Prediction], Generated | None]:
        """Each decoder layer's prediction. `distances` is (N, F), in frames."""
        memory: Any = frame.memory
        if short:
            bins = distance_bins(upload(distances, self.device, torch.long))
            offered, recent = zip(*map(self._short_term, short), strict=True)
            memory = self.alignment(memory, self._short_term(frame)[0], offered, bins)
        queries, generated = self._queries(memory, targets)
        if short:
            distant = [reference.long_term for reference in long]
            queries = self.aggregation(queries, recent, bins, distant, memory.extent)
        return self.decoder(queries, memory)[1], generated

    def _queries(
        self, memory: Pyramid, targets: Targets | None
    ) -> tuple[Queries, Generated | None]:
        if self.learned_queries is not None:
            return self.learned_queries(len(memory.cells)), None
        count = self.train_queries if self.training else self.num_queries
        generated = self.generator(memory, count, targets)
        return generated.queries, generated

    def _short_term(self, frame: EncodedFrame) -> tuple[AlignmentInput, Queries]:
        if frame.short_term is None:
            memory: Any = frame.memory
            queries = self.generator(memory, self._kept_queries).queries
            frame.short_term = self.alignment.prepare(memory), queries
        return frame.short_term

    def _spatial_queries(self, memory: Pyramid) -> Queries:
        """Q_g: the most confident queries of a frame decoded on its own."""
        queries, predictions = self.decoder(self._queries(memory, None)[0], memory)
        confidence = predictions[-1].logits.amax(2)
        best = confidence.topk(min(self._kept_queries, confidence.shape[1])).indices[..., None]
        return Queries(*(part.take_along_dim(best, dim=1) for part in queries))

    @property
    def _kept_queries(self) -> int:
        return min(
            self.reference_queries, self.train_queries if self.training else self.num_queries
        )

    def _losses(self, inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        targets = Targets.of(inputs, self.device)
        distances: list[Sequence[int]] = []
        short: list[EncodedFrame] = []
        long: list[EncodedFrame] = []
        if self.alignment is not None:
            distances = [x["short_distances"] for x in inputs]
            slots = list(zip(*(x["references"] for x in inputs), strict=True))
            count = len(distances[0])
            # One slot at a time and without gradients, so that each adds only its result to memory.
            with torch.no_grad():
                short = [self.encode(images) for images in slots[:count]]
                long = [replace(self.encode(images, True), memory=None) for images in slots[count:]]
            torch.clear_autocast_cache()  # its copies of the weights were made without gradients
        frame = self.encode([x["image"] for x in inputs])
        memory: Any = frame.memory
        predictions, generated = self.decode(frame, short, distances, long, targets)

        losses = self.set_loss(predictions, targets, memory.extent)
        taught = [generated] if generated else []
        if short:  # G also runs on frames that nothing has been aligned to
            taught.append(self.generator(memory, self.train_queries, targets))
        if taught:
            proposed = self.set_loss([g.prediction for g in taught], targets, memory.extent)
            losses["loss_generator"] = torch.stack([*proposed.values()]).sum() / len(taught)
            losses["loss_centre"] = torch.stack([g.centre_loss for g in taught]).mean()
        return losses

    def _infer(self, frame: dict[str, Any]) -> dict[str, Any]:
        size = tuple(frame["image"].shape[1:])
        wanted = frame.get("height", size[0]), frame.get("width", size[1])
        detect = partial(self._detect, size, wanted)
        long_term = self.aggregation is not None and self.aggregation.long_term is not None
        with self._precision():
            encoded = self.encode([frame["image"]], long_term)
        if self.alignment is None:
            return {"instances": detect(encoded, [], [], [])}
        if "frame_id" not in frame:
            return {"instances": detect(encoded, [encoded], [0], [encoded])}
        return {"encoded": encoded, "detect": detect, "size": size}

    def _detect(self, size: tuple[int, int], wanted: tuple[int, int], *frames: Any) -> Instances:
        rows = self.best_detections(*frames).cpu()  # a frame's one wait for the device
        rows = rows[rows[:, 4] > self.score_thresh]
        instances = Instances(
            size, pred_boxes=Boxes(rows[:, :4]), scores=rows[:, 4], pred_classes=rows[:, 5].long()
        )
        return detector_postprocess(instances, *wanted)

    @torch.no_grad()
    def best_detections(
        self,
        frame: EncodedFrame,
        short: Sequence[EncodedFrame],
        distances: Sequence[int],
        long: Sequence[EncodedFrame],
    ) -> Tensor:
        """A fixed number of rows of x1, y1, x2, y2, score and class, best first."""
        # A video's last frames may be finished after the caller has put the model back in training.
        with inference_context(self) if self.training else nullcontext(), self._precision():
            (logits,), (boxes,) = self.decode(frame, short, [distances], long)[0][-1]
        compete = self.set_loss.classes_compete
        scores = (logits.logsumexp(1, keepdim=True) if compete else logits).sigmoid()
        top, index = scores.flatten().topk(min(self.max_detections, scores.numel()))
        query = index // scores.shape[1]
        classes = logits[query].argmax(1) if compete else index % scores.shape[1]
        memory: Any = frame.memory
        corners = box_convert(boxes[query] * memory.extent, "cxcywh", "xyxy")
        return torch.column_stack([corners, top, classes])

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16_inference)
