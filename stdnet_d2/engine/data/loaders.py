"""Data loaders that give Detectron2's model inputs. Frames keep their size by default."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.structures import Boxes, Instances
from detectron2.utils import comm
from torch.utils.data import DataLoader, IterableDataset

from ...data.motion import MotionHistory
from ...data.selection import load_training_set, load_with_frames
from ...errors import InputError
from ...inference.references import ReferenceSampler, TrainingReferences
from ...structures import Dataset, Video
from .crops import Cropper, shrunk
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


class VideoInputs:
    """Call it with each BGR frame of one video in order, for that frame's model input."""

    def __init__(self, cfg: CfgNode) -> None:
        self.color_format = cfg.INPUT.FORMAT
        self.max_side = cfg.INPUT.MAX_FRAME_SIDE
        self.add_motion = MotionHistory(cfg.INPUT.MOTION_LAGS)

    def __call__(self, frame: np.ndarray) -> ModelInput:
        image = self.add_motion(shrunk(frame, self.max_side))
        native = {"height": frame.shape[0], "width": frame.shape[1]}
        return model_input(image, self.color_format) | native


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


class VideoTestLoader:
    """Each video's frames in order, one a batch, marked with "video" and "frame_id"."""

    def __init__(
        self, videos: Sequence[Video], new_inputs: Callable[[], VideoInputs], max_frames: int
    ) -> None:
        self.videos = [
            (video.name, video.frames, video.frames.indices[: max_frames or None])
            for video in videos
            if video.frames is not None
        ]
        self.new_inputs = new_inputs

    def __len__(self) -> int:
        return sum(len(indices) for _, _, indices in self.videos)

    def __iter__(self) -> Iterator[list[ModelInput]]:
        for name, frames, indices in self.videos:
            as_input = self.new_inputs()
            for index, image in frames.read(indices):
                yield [{**as_input(image), "video": name, "frame_id": index}]


def build_video_test_loader(cfg: CfgNode, dataset_name: str) -> VideoTestLoader:
    """This process's share of a dataset: whole videos, because linking needs every frame."""
    videos = load_with_frames(dataset_name).videos[comm.get_rank() :: comm.get_world_size()]
    return VideoTestLoader(videos, partial(VideoInputs, cfg), cfg.TEST.MAX_FRAMES_PER_VIDEO)
