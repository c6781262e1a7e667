"""The training loader that a config asks for. Frames keep their size by default."""

from collections.abc import Iterable, Sequence
from typing import Any

from detectron2.config import CfgNode
from detectron2.data.transforms import Augmentation
from detectron2.utils import comm

from ...config.dense_keys import takes_planes
from ...errors import InputError
from ...inference.references import TrainingReferences
from ...structures import Dataset
from ...threads import usable_cores
from ..catalog import training_set
from .batches import SampleLoader
from .crops import Cropper
from .dense import build_dense_train_loader
from .sampling import SampleStream


def build_video_train_loader(
    cfg: CfgNode, dataset: Dataset | None = None, augmentations: Sequence[Augmentation] = ()
) -> Iterable[Any]:
    """Endless batches from `dataset`, or from cfg.DATASETS.TRAIN.

    Args:
        augmentations: Detectron2's. They get whole BGR frames, before the crop. A frame and the
            others that the model sees with it are changed alike.
    """
    dataset = dataset or training_set(cfg)
    if cfg.MODEL.MASK_ON or cfg.MODEL.KEYPOINT_ON:
        raise InputError("MODEL.MASK_ON and MODEL.KEYPOINT_ON need labels other than boxes")
    batch_size, left_over = divmod(cfg.SOLVER.IMS_PER_BATCH, comm.get_world_size())
    if left_over or batch_size < 1:
        raise InputError("SOLVER.IMS_PER_BATCH must be a multiple of the number of processes")
    if takes_planes(cfg):
        if augmentations:
            raise InputError("a model of planes takes no augmentations: INPUT.DENSE has its own")
        return build_dense_train_loader(cfg, dataset if dataset.videos else None)
    # On a CPU, workers would only take cores from the model.
    workers = min(cfg.DATALOADER.NUM_WORKERS, 0 if cfg.MODEL.DEVICE == "cpu" else usable_cores())
    cropper = Cropper(
        cfg.INPUT.TRAIN_CROP_SIZE,
        cfg.INPUT.OBJECT_CROP_FRACTION,
        cfg.INPUT.RANDOM_FLIP,
        cfg.INPUT.COLOR_JITTER,
        far_views=cfg.MODEL.STDNET.COARSE_CHANNELS > 0,
    )
    buffer_bytes = cfg.DATALOADER.SHUFFLE_BUFFER_MB * 2**20 // max(workers, 1)
    stream = SampleStream(
        dataset.videos,
        cropper,
        buffer_bytes,
        TrainingReferences.for_config(cfg),
        cfg.INPUT.MOTION_LAGS,
        cfg.INPUT.OVERLAY_FRACTION,
        cfg.INPUT.MAX_FRAME_SIDE,
        augmentations,
    )
    return SampleLoader(stream, batch_size, workers, cfg.INPUT.FORMAT)
