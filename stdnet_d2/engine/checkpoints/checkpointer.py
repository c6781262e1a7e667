"""Checkpoints that are all a user needs: weights, config, classes and anchors in one file."""

import io
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode
from detectron2.utils.file_io import PathManager
from torch import Tensor, nn

from ...config.keys import AddConfig
from ...config.loading import chosen_keys, restore_config
from ...errors import InputError
from ...files import atomic_path
from ...model_zoo import find_checkpoint
from .weight_files import FORMAT_VERSION, read_checkpoint

_ANCHORS = "proposal_generator.anchor_sizes"
_STEM = "backbone.stem.conv1.weight"
# Layers whose shape follows the number of classes or of anchors.
_OUTPUT_LAYERS = {"cls_score", "bbox_pred", "classify", "predictor"}

logger = logging.getLogger(__name__)


def stored_config(path: str | Path, add_config: AddConfig = None) -> CfgNode | None:
    """The config inside one of our checkpoints, for this machine; None for other weights."""
    if str(path).endswith(".pkl"):
        return None
    checkpoint = read_checkpoint(PathManager.get_local_path(str(path)))
    if "format_version" not in checkpoint:
        return None
    if not isinstance(checkpoint.get("config"), str):
        raise InputError(f"{path}: its config is missing")
    try:
        cfg = restore_config(checkpoint["config"], add_config)
    except InputError as error:
        raise InputError(f"{path}: in its config: {error}") from error
    cfg.MODEL.WEIGHTS = str(path)
    return cfg


def starting_config(cfg: CfgNode) -> CfgNode | None:
    """The config inside MODEL.WEIGHTS. Nothing is downloaded for it."""
    weights = cfg.MODEL.WEIGHTS
    return stored_config(find_checkpoint(weights)) if weights and "://" not in weights else None


def adopt_fitted_settings(cfg: CfgNode, trained: CfgNode) -> None:
    """Copy into `cfg` what training took from the data."""
    cfg.DATASETS.CLASSES = trained.DATASETS.CLASSES
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = trained.MODEL.ROI_HEADS.NUM_CLASSES
    cfg.MODEL.RETINANET.NUM_CLASSES = trained.MODEL.RETINANET.NUM_CLASSES
    cfg.MODEL.STDNET.ANCHOR_SIZES = trained.MODEL.STDNET.ANCHOR_SIZES
    if "INPUT.TRAINED_FRAME_SIZE" not in chosen_keys(cfg):
        cfg.INPUT.TRAINED_FRAME_SIZE = trained.INPUT.TRAINED_FRAME_SIZE
    if "MODEL.LINKING.NAMER" not in chosen_keys(cfg):
        cfg.MODEL.LINKING.NAMER = trained.MODEL.LINKING.NAMER
    if "TEST.SCORE_THRESHOLD" not in chosen_keys(cfg):
        cfg.TEST.SCORE_THRESHOLD = trained.TEST.SCORE_THRESHOLD


def not_finite(tensors: Mapping[str, Tensor]) -> list[str]:
    """The names of those that hold a NaN or an infinity."""
    return [name for name, tensor in tensors.items() if not tensor.isfinite().all()]


class Checkpointer(DetectionCheckpointer):
    """Writes atomically. Refuses weights that are NaN, or would leave part of the model random.

    Its files also load with Detectron2's `DetectionCheckpointer`.
    """

    def __init__(self, model: nn.Module, cfg: CfgNode, **checkpointables: Any) -> None:
        super().__init__(model, cfg.OUTPUT_DIR, **checkpointables)
        self.cfg = cfg
        self.logger = logger
        self._starting = False
        self._path = ""
        self._ours = False

    def start_from(self, path: str) -> None:
        """Load the initial weights of a training run. Only the backbone has to be there."""
        self._starting = True
        try:
            self.load(path, checkpointables=[])
        finally:
            self._starting = False

    def load(self, path: str, checkpointables: list[str] | None = None) -> dict[str, Any]:
        # Later versions of Detectron2 take every path for a URL, and cut it at a "?".
        return super(DetectionCheckpointer, self).load(path, checkpointables)

    def save(self, name: str, **extra: Any) -> None:
        if not self.save_to_disk:
            return
        weights = self.model.state_dict()
        if broken := not_finite(weights):
            raise FloatingPointError(f"{broken[0]} is no longer finite.")
        content = {
            "format_version": FORMAT_VERSION,
            "config": self.cfg.dump(),
            "classes": list(self.cfg.DATASETS.CLASSES),
            "anchors": weights[_ANCHORS].tolist() if _ANCHORS in weights else None,
            "model": weights,
            **{key: part.state_dict() for key, part in self.checkpointables.items()},
            **extra,
        }
        path = Path(self.save_dir) / f"{name}.pth"
        serialized = io.BytesIO()  # writing to a file itself, torch would garble "disk full"
        torch.save(content, serialized)
        with atomic_path(path) as scratch:
            scratch.write_bytes(serialized.getbuffer())
        self.tag_last_checkpoint(path.name)
        logger.info("Saved %s", path)

    def tag_last_checkpoint(self, name: str) -> None:
        """For Detectron2's tools. Resuming goes by the checkpoints themselves."""
        with atomic_path(Path(self.save_dir) / "last_checkpoint") as scratch:
            scratch.write_text(name)

    def _load_file(self, filename: str) -> dict[str, Any]:
        self._path = filename
        checkpoint = read_checkpoint(filename)
        if broken := not_finite(checkpoint["model"]):
            raise InputError(f"{filename}: holds weights that are not finite, such as {broken[0]}")
        return checkpoint

    def _load_model(self, checkpoint: dict[str, Any]) -> Any:
        self._ours = "format_version" in checkpoint
        if self._starting:
            checkpoint["model"].pop(_ANCHORS, None)  # those fitted to the new data stay
            self._widen_stem(checkpoint["model"])
        return super()._load_model(checkpoint)

    def _widen_stem(self, weights: dict[str, Tensor]) -> None:
        """Weights can start a model that also takes motion or contrast, at first unheeded."""
        with_motion = 3 + len(self.cfg.INPUT.MOTION_LAGS)
        for key in weights.keys() & {_STEM, _STEM.removeprefix("backbone.")}:
            if weights[key].shape[1:2] in ((3,), (with_motion,)):
                added = with_motion + self.cfg.INPUT.LOCAL_CONTRAST - weights[key].shape[1]
                weights[key] = F.pad(weights[key], (0, 0, 0, 0, 0, added))

    def _log_incompatible_keys(self, incompatible: Any) -> None:
        misshapen = {key for key, *_ in incompatible.incorrect_shapes}
        unfilled = misshapen | {k for k in incompatible.missing_keys if "num_batches" not in k}
        if self._starting:
            # A feature pyramid is in the backbone too, but is new by design.
            faults = {key for key in unfilled if key.startswith("backbone.") and "fpn" not in key}
            faults |= {key for key in misshapen if _OUTPUT_LAYERS.isdisjoint(key.split(".")[-2:-1])}
        else:  # others' weights may hold more than is needed, such as a mask head
            faults = unfilled | set(incompatible.unexpected_keys if self._ours else ())
        if faults:
            raise InputError(
                f"{self._path}: does not fit this model: {len(faults)} weights are missing, "
                f"left over or of another shape, such as {min(faults)}{self._advice()}"
            )
        if fresh := sorted({key.partition(".")[0] for key in unfilled - {_ANCHORS}}):
            logger.info("Parts with layers that start untrained: %s", ", ".join(fresh))

    def _advice(self) -> str:
        if not (stored := stored_config(self._path)):
            return ""
        holds, wanted = (cfg.MODEL.META_ARCHITECTURE for cfg in (stored, self.cfg))
        return (
            f". It holds {holds}, and the config asks for "
            f"{'another form of it' if holds == wanted else wanted}. The file has its own config: "
            "give it without a config file, and change none of the model's layers"
        )
