"""Data loaders that give Detectron2's model inputs. Frames keep their size by default."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.structures import Boxes, Instances
from detectron2.utils import comm
from torch.utils.data import DataLoader, IterableDataset

from ...data.selection import load_training_set
from ...errors import InputError
from ...inference.references import ReferenceSampler, TrainingReferences
from ...structures import Dataset
from .crops import Cropper
from .sampling import SampleStream

ModelInput = dict[str, Any]


def model_input(image: np.ndarray, color_format: str) -> ModelInput:
    """An (H, W, C) image as a model takes it: BGR, then any motion."""
    if color_format == "RGB":
        image = image[..., [2, 1, 0, *range(3, image.shape[2])]]
    elif min(image.strides) < 0 or not image.flags.writeable:  # torch takes neither
        image = image.copy()
    tensor = torch.from_numpy(image).permute(2, 0, 1)
    return {"image": tensor, "height": image.shape[0], "width": image.shape[1]}


class _TrainingInputs(IterableDataset):
    def __init__(self, stream: SampleStream, color_format: str) -> None:
        self.stream = stream
        self.color_format = color_format

    def __iter__(self) -> Iterator[ModelInput]:
        # torch's generator differs between processes and workers, and follows cfg.SEED.
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        for sample in self.stream(rng):
            current, *others = (model_input(image, self.color_format) for image in sample.images)
            short = self.stream.references.short if self.stream.references else 0
            yield {
                **current,
                "source": sample.source,
                "references": [other["image"] for other in others],
                "short_distances": sample.distances[:short],
                "instances": Instances(
                    sample.images[0].shape[:2],
                    gt_boxes=Boxes(torch.from_numpy(sample.boxes).float()),
                    gt_classes=torch.from_numpy(sample.classes),
                    gt_scores=torch.from_numpy(sample.scores).float(),
                ),
                "ignore_boxes": torch.from_numpy(sample.ignored).float(),
            }


def build_video_train_loader(cfg: CfgNode, dataset: Dataset | None = None) -> DataLoader:
    """Endless batches from `dataset`, or from cfg.DATASETS.TRAIN."""
    dataset = dataset or load_training_set(cfg.DATASETS.TRAIN, cfg.DATASETS.MERGE_CLASSES)
    batch_size, left_over = divmod(cfg.SOLVER.IMS_PER_BATCH, comm.get_world_size())
    if left_over or batch_size < 1:
        raise InputError("SOLVER.IMS_PER_BATCH must be a multiple of the number of processes")
    # On a CPU, workers would only take cores from the model.
    workers = 0 if cfg.MODEL.DEVICE == "cpu" else cfg.DATALOADER.NUM_WORKERS
    cropper = Cropper(
        cfg.INPUT.TRAIN_CROP_SIZE,
        cfg.INPUT.OBJECT_CROP_FRACTION,
        cfg.INPUT.RANDOM_FLIP,
        cfg.INPUT.COLOR_JITTER,
        far_views=cfg.MODEL.STDNET.COARSE_CHANNELS > 0,
    )
    buffer_bytes = cfg.DATALOADER.SHUFFLE_BUFFER_MB * 2**20 // max(workers, 1)
    references = None
    if sampler := ReferenceSampler.for_config(cfg):
        short = min(max(cfg.MODEL.LSTT.TRAIN_SHORT_TERM_FRAMES, 1), sampler.short)
        long = min(max(cfg.MODEL.LSTT.TRAIN_LONG_TERM_FRAMES, 1), sampler.long)
        references = TrainingReferences(sampler, short, long)
    stream = SampleStream(
        dataset.videos,
        cropper,
        buffer_bytes,
        references,
        cfg.INPUT.MOTION_LAGS,
        cfg.INPUT.OVERLAY_FRACTION,
        cfg.INPUT.MAX_FRAME_SIDE,
    )
    inputs = _TrainingInputs(stream, cfg.INPUT.FORMAT)
    return DataLoader(inputs, batch_size, num_workers=workers, collate_fn=list)
