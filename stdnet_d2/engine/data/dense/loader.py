"""Endless batches for STDnetDense."""

import time
from collections.abc import Iterator

import cv2
import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from ....data.planes import MULTIPLE
from ....data.scenes import Chance
from ....errors import InputError
from ....signals import leave_process_group
from ....structures import Dataset
from .clips import Clips, RealClips
from .generated import generated_sample
from .pool import SamplePool
from .real import RealSamples
from .sample import Sample

_FIRST_FILL = 2000  # samples, before the first step
_CHUNK = 16  # samples that a worker sends at once


class _Samples(IterableDataset):
    def __init__(self, cfg: CfgNode, dataset: Dataset | None, count: int) -> None:
        self.side, self.distances = cfg.INPUT.TRAIN_CROP_SIZE, cfg.MODEL.DENSE.DISTANCES
        self.generated = cfg.INPUT.DENSE.GENERATED_FRACTION
        self.generated_score = cfg.INPUT.DENSE.GENERATED_SCORE
        clips = Clips.for_config(cfg)
        self.generate = clips.generated if clips else generated_sample
        given = cfg, dataset.videos if dataset else (), count
        self.real = RealClips(*given, clips) if clips else RealSamples(*given)
        if self.generated < 1 and not self.real.spans:
            raise InputError("no training data: set DATASETS.TRAIN to a dataset's name or folder")
        on_photos = self.generated and cfg.INPUT.DENSE.PAINTED_FRACTION
        self.photos = self.real.photos() if on_photos else []

    def __iter__(self) -> Iterator[Sample]:
        # torch's generator differs between processes and workers, and follows cfg.SEED.
        chance = Chance(int(torch.randint(2**62, ())))
        real = self.real(chance)
        while True:
            if chance.happens(self.generated):
                sample = self.generate(chance, self.side, self.distances, self.photos)
                sample.objects[:, 5] *= self.generated_score
                yield sample
            else:
                yield next(real)


def _start_worker(number: int) -> None:
    cv2.setNumThreads(1)
    leave_process_group(number)


class DenseLoader:
    def __init__(self, cfg: CfgNode, dataset: Dataset | None) -> None:
        self.batch_size = cfg.SOLVER.IMS_PER_BATCH // comm.get_world_size()
        clips = Clips.for_config(cfg)
        self.pool = SamplePool(cfg, clips.length) if clips else SamplePool(cfg)
        self.with_each = {"short_distances": torch.tensor(clips.short)} if clips else {}
        self.loading_share = cfg.INPUT.DENSE.LOADING_SHARE
        shown = self.batch_size * cfg.SOLVER.MAX_ITER
        self.first_fill = max(min(_FIRST_FILL, self.pool.capacity, shown // 16), 1)
        on_gpu = self.pool.device.type == "cuda"
        self.chunks = DataLoader(
            _Samples(cfg, dataset, min(self.pool.capacity, shown)),
            _CHUNK,
            num_workers=cfg.DATALOADER.NUM_WORKERS * on_gpu,  # or they take cores from the model
            pin_memory=on_gpu,
            worker_init_fn=_start_worker,
        )

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        chunks = iter(self.chunks)
        while self.pool.added < self.first_fill:
            self.pool.add(*next(chunks))
        started, loading = time.monotonic(), 0.0
        while True:
            while loading < self.loading_share * ((now := time.monotonic()) - started):
                self.pool.add(*next(chunks))
                loading += time.monotonic() - now
            yield self.pool.draw(self.batch_size) | self.with_each


def build_dense_train_loader(cfg: CfgNode, dataset: Dataset | None) -> DenseLoader:
    if cfg.INPUT.TRAIN_CROP_SIZE < 3 * MULTIPLE or cfg.INPUT.TRAIN_CROP_SIZE % MULTIPLE:
        raise InputError("STDnetDense needs an INPUT.TRAIN_CROP_SIZE of 48, 64, 80 or so on")
    return DenseLoader(cfg, dataset)
