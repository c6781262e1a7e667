"""LSTT as a whole (Fig. 1). Without short-term frames it is its base, Deformable DETR."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ShapeSpec
from detectron2.modeling import META_ARCH_REGISTRY, Backbone, build_backbone, detector_postprocess
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn
from torchvision.ops import box_convert

from ...data.planes import LOOK_PLANES, ZERO, planes_of_still
from ...errors import InputError
from ...ops import upload
from ..contrast import with_local_contrast
from ..dense.meta_arch import PLANE_UNIT
from ..normalizer import Normalizer
from ..targets import Targets
from .aggregation import LongShortTermAggregation
from .alignment import AlignmentEncoder, AlignmentInput, time_bins
from .decoder import Decoder, Prediction
from .encoder import Encoder
from .layers import Queries, Width
from .pyramid import Pyramid
from .queries import Generated, LearnedQueries, QueryGenerator
from .set_loss import SetLoss
from .window import Frame, LongTermFrame, Window


@META_ARCH_REGISTRY.register()
class LSTT(nn.Module):
    """Takes Detectron2's standard inputs and gives "instances".

    Training also reads "ignore_boxes" and, in the video stage, "references" (images, short-term
    first) and "short_distances". At inference a frame sees its neighbours through the "window"
    that `with_references` adds; without one it is a still image.

    With MODEL.LSTT.PLANES, an "image" is a frame's planes, or a BGR still. Training then takes
    STDnetDense's batches, which in the video stage hold clips and their "short_distances".
    """

    @configurable
    def __init__(
        self,
        *,
        normalizer: Normalizer,
        local_contrast: bool,
        planes: bool,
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
        self.planes = planes
        self.backbone = backbone
        self.in_features = list(backbone.output_shape())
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
        if lstt.PLANES:
            channels = LOOK_PLANES + len(cfg.MODEL.DENSE.DISTANCES)
            mean, std = [float(ZERO)] * channels, [PLANE_UNIT] * channels
        else:
            channels = 3 + cfg.INPUT.LOCAL_CONTRAST
            mean, std = cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD
        backbone = build_backbone(cfg, ShapeSpec(channels=channels))
        shapes = list(backbone.output_shape().values())
        if len(shapes) > lstt.LEVELS:
            raise InputError(
                f"{cfg.MODEL.BACKBONE.NAME} gives {len(shapes)} feature maps, "
                f"but MODEL.LSTT.LEVELS is {lstt.LEVELS}"
            )
        # Padding to the coarsest cell keeps all cells the same size in crops and in frames.
        multiple = shapes[0].stride * 2 ** (lstt.LEVELS - 1) if local else 1
        multiple = max(multiple, backbone.size_divisibility)
        alignment = aggregation = None
        if temporal:
            alignment = AlignmentEncoder(cfg, width)
            aggregation = LongShortTermAggregation(cfg, width)
        return {
            "normalizer": Normalizer(mean, std, multiple),
            "local_contrast": cfg.INPUT.LOCAL_CONTRAST,
            "planes": lstt.PLANES,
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

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if not any(weight.requires_grad for weight in self.backbone.parameters()):
            self.backbone.eval()  # frozen, and so are its batch statistics
        return self

    def forward(self, batched_inputs: Any) -> Any:
        if self.training:
            return (self._losses_of_planes if self.planes else self._losses_of_images)(
                batched_inputs
            )
        return [self._infer(frame) for frame in batched_inputs]

    def encode(self, images: Sequence[Tensor]) -> Pyramid:
        if self.planes:
            images = [self._planes_of_still(x) if len(x) == 3 else x for x in images]
        batch = self.normalizer([image.to(self.device, non_blocking=True) for image in images])
        return self._encode(with_local_contrast(batch) if self.local_contrast else batch)

    def _planes_of_still(self, image: Tensor) -> Tensor:
        pixels = image.permute(1, 2, 0).byte().contiguous().cpu().numpy()
        planes = planes_of_still(pixels, len(self.normalizer.scale) - LOOK_PLANES)
        return torch.from_numpy(planes).permute(2, 0, 1)

    def _encode(self, batch: Tensor) -> Pyramid:
        extent = upload(batch.shape[:1:-1] * 2, self.device)
        features = self.backbone(batch)
        return self.encoder([features[name] for name in self.in_features], extent)

    def decode(
        self,
        frame: Frame,
        short: Sequence[Frame] = (),
        distances: Sequence[Sequence[int]] = (),
        long: Sequence[Queries] = (),
        targets: Targets | None = None,
    ) -> tuple[list[Prediction], Generated | None]:
        """Each decoder layer's prediction. `distances` is (N, F) frames, negative in the past."""
        memory = self._memory(frame)
        if short:
            bins = time_bins(upload(distances, self.device, torch.long), self.alignment.signed_time)
            offered, recent = zip(*map(self._short_term, short), strict=True)
            memory = self.alignment(memory, self._short_term(frame)[0], offered, bins)
        queries, generated = self._queries(memory, targets)
        if short:
            queries = self.aggregation(queries, recent, bins, long, memory.extent)
        return self.decoder(queries, memory)[1], generated

    def _memory(self, frame: Frame) -> Pyramid:
        if frame.memory is None:
            assert frame.image is not None
            frame.memory, frame.image = self.encode([frame.image]), None
        return frame.memory

    def _queries(
        self, memory: Pyramid, targets: Targets | None
    ) -> tuple[Queries, Generated | None]:
        if self.learned_queries is not None:
            return self.learned_queries(len(memory.cells)), None
        count = self.train_queries if self.training else self.num_queries
        generated = self.generator(memory, count, targets)
        return generated.queries, generated

    def _short_term(self, frame: Frame) -> tuple[AlignmentInput, Queries]:
        if frame.short_term is None:
            memory = self._memory(frame)
            queries = self.generator(memory, self._kept_queries).queries
            frame.short_term = self.alignment.prepare(memory), queries
        return frame.short_term

    def _long_term(self, far: LongTermFrame) -> Queries:
        if far.queries is None:
            assert far.frame is not None
            far.queries, far.frame = self._spatial_queries(self._memory(far.frame)), None
        return far.queries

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

    def _losses_of_images(self, inputs: list[dict[str, Any]]) -> dict[str, Tensor]:
        targets = Targets.of(inputs, self.device)
        targets = replace(targets, scores=torch.ones_like(targets.scores))  # as published
        slots, distances = [[x["image"] for x in inputs]], []
        if self.alignment is not None:
            slots += map(list, zip(*(x["references"] for x in inputs), strict=True))
            distances = [x["short_distances"] for x in inputs]
        return self._losses(self.encode, slots, distances, targets)

    def _losses_of_planes(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        def encode(planes: Tensor) -> Pyramid:
            return self._encode(planes.float().sub_(ZERO).div_(PLANE_UNIT).permute(0, 3, 1, 2))

        slots, distances = [batch["planes"]], []
        if self.alignment is not None:
            slots = list(batch["planes"].unbind(3))
            distances = [batch["short_distances"].tolist()] * len(batch["planes"])
        return self._losses(encode, slots, distances, Targets.of_objects(batch["objects"]))

    def _losses[Slot](
        self,
        encode: Callable[[Slot], Pyramid],
        slots: Sequence[Slot],
        distances: Sequence[Sequence[int]],
        targets: Targets,
    ) -> dict[str, Tensor]:
        """A slot has one frame of each sample: the current, then short-term and long-term ones."""
        first_long = 1 + len(distances[0]) if distances else 1
        # One slot at a time and without gradients, so that each adds only its result to memory.
        with torch.no_grad():
            short = [Frame(memory=encode(slot)) for slot in slots[1:first_long]]
            long = [self._spatial_queries(encode(slot)) for slot in slots[first_long:]]
        torch.clear_autocast_cache()  # its copies of the weights were made without gradients
        memory = encode(slots[0])
        predictions, generated = self.decode(Frame(memory=memory), short, distances, long, targets)

        losses = self.set_loss(predictions, targets, memory.extent)
        taught = [generated] if generated else []
        if short:  # G also runs on frames that nothing has been aligned to
            taught.append(self.generator(memory, self.train_queries, targets))
        if taught:
            proposed = self.set_loss([g.prediction for g in taught], targets, memory.extent)
            losses["loss_generator"] = torch.stack([*proposed.values()]).sum() / len(taught)
            losses["loss_centre"] = torch.stack([g.centre_loss for g in taught]).mean()
        return losses

    def _infer(self, frame: dict[str, Any]) -> dict[str, Instances]:
        size = tuple(frame["image"].shape[1:])
        window = frame.get("window") or Window.of_still(frame["image"])
        rows = self.best_detections(window).cpu()  # a frame's one wait for the device
        rows = rows[rows[:, 4] > self.score_thresh]
        instances = Instances(
            size, pred_boxes=Boxes(rows[:, :4]), scores=rows[:, 4], pred_classes=rows[:, 5].long()
        )
        wanted = frame.get("height", size[0]), frame.get("width", size[1])
        return {"instances": detector_postprocess(instances, *wanted)}

    @torch.no_grad()
    def best_detections(self, window: Window) -> Tensor:
        """A fixed number of rows of x1, y1, x2, y2, score and class, best first."""
        short, long = window.short if self.alignment else [], []
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16_inference):
            if short and self.aggregation.takes_long_term:
                self._long_term(window.current_for_later)  # now, so that its features can go
                long = [self._long_term(far) for far in window.long]
            predictions, _ = self.decode(window.current, short, [window.distances], long)
        (logits,), (boxes,) = predictions[-1]
        compete = self.set_loss.classes_compete
        scores = (logits.logsumexp(1, keepdim=True) if compete else logits).sigmoid()
        top, index = scores.flatten().topk(min(self.max_detections, scores.numel()))
        query = index // scores.shape[1]
        classes = logits[query].argmax(1) if compete else index % scores.shape[1]
        corners = box_convert(boxes[query] * self._memory(window.current).extent, "cxcywh", "xyxy")
        return torch.column_stack([corners, top, classes])
