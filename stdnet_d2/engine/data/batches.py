"""Samples as batches of Detectron2's model inputs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from torch.utils.data import DataLoader, IterableDataset

from ...signals import leave_process_group
from .crops import Sample
from .sampling import SampleStream

ModelInput = dict[str, Any]


def model_input(image: np.ndarray, color_format: str) -> ModelInput:
    """An (H, W, C) image as a model takes it: BGR, then any motion."""
    image = _in_format(image, color_format)
    if min(image.strides) < 0 or not image.flags.writeable:  # torch takes neither
        image = image.copy()
    tensor = torch.from_numpy(image).permute(2, 0, 1)
    return {"image": tensor, "height": image.shape[0], "width": image.shape[1]}


def _in_format(image: np.ndarray, color_format: str) -> np.ndarray:
    return image[..., [2, 1, 0, *range(3, image.shape[2])]] if color_format == "RGB" else image


class _Packed(NamedTuple):
    """A batch as it leaves a worker. Every tensor sent costs a file descriptor, so it has one."""

    pixels: torch.Tensor  # all images, end to end
    shapes: list[list[tuple[int, ...]]]  # of each sample's images
    samples: list[Sample]  # without their images


class SampleLoader(DataLoader):
    def __init__(
        self, stream: SampleStream, batch_size: int, workers: int, color_format: str
    ) -> None:
        super().__init__(
            _Samples(stream, color_format),
            batch_size,
            num_workers=workers,
            collate_fn=_pack,
            worker_init_fn=leave_process_group,
        )
        self.short_term = stream.references.short if stream.references else 0

    def __iter__(self) -> Iterator[list[ModelInput]]:  # type: ignore[override]
        return map(self._unpack, super().__iter__())

    def _unpack(self, batch: _Packed) -> list[ModelInput]:
        pixels, inputs = batch.pixels.numpy(), []
        for shapes, sample in zip(batch.shapes, batch.samples, strict=True):
            images = []
            for height, width, channels in shapes:
                image, pixels = np.split(pixels, [height * width * channels])
                images.append(model_input(image.reshape(height, width, channels), "BGR"))
            objects = Instances(
                shapes[0][:2],
                gt_boxes=Boxes(torch.from_numpy(sample.boxes)),
                gt_classes=torch.from_numpy(sample.classes),
                gt_scores=torch.from_numpy(sample.scores).float(),
            )
            inputs.append(
                {
                    **images[0],
                    "source": sample.source,
                    "references": [other["image"] for other in images[1:]],
                    "short_distances": sample.distances[: self.short_term],
                    "instances": objects,
                    "ignore_boxes": torch.from_numpy(sample.ignored).float(),
                }
            )
        return inputs


class _Samples(IterableDataset):
    def __init__(self, stream: SampleStream, color_format: str) -> None:
        self.stream, self.color_format = stream, color_format

    def __iter__(self) -> Iterator[Sample]:
        # torch's generator differs between processes and workers, and follows cfg.SEED.
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        for sample in self.stream(rng):
            images = [_in_format(image, self.color_format) for image in sample.images]
            yield sample._replace(images=images)


def _pack(samples: list[Sample]) -> _Packed:
    pixels = np.concatenate([image.ravel() for sample in samples for image in sample.images])
    shapes = [[image.shape for image in sample.images] for sample in samples]
    return _Packed(torch.from_numpy(pixels), shapes, [s._replace(images=[]) for s in samples])
