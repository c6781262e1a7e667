"""Checkpoints that are all a user needs: weights, config, classes and anchors in one file."""

import logging
import pickle
import re
from pathlib import Path
from typing import Any

import torch
import yaml
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode
from detectron2.utils.file_io import PathManager
from torch import nn

from .config import default_config
from .errors import InputError
from .files import atomic_path

FORMAT_VERSION = 1
_ANCHORS = "proposal_generator.anchor_sizes"
# Layers whose shape follows the number of classes or of anchors.
_OUTPUT_LAYERS = {"cls_score", "bbox_pred", "classify", "predictor"}

logger = logging.getLogger(__name__)


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Tensors and plain values only: reading a checkpoint runs no code from it."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such checkpoint")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError) as error:
        raise InputError(f"{path}: damaged, or not a checkpoint of tensors alone") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: not a checkpoint")
    if content.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {content['format_version']}, and this version of stdnet_d2 "
            f"reads up to {FORMAT_VERSION}: upgrade it"
        )
    return content if "model" in content else {"model": content}


class _ArrayUnpickler(pickle.Unpickler):
    _ALLOWED = re.compile(
        r"numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
        r"|collections\.OrderedDict|_codecs\.encode"
    )

    def find_class(self, module: str, name: str) -> Any:
        if not self._ALLOWED.fullmatch(f"{module}.{name}"):
            raise pickle.UnpicklingError(f"it calls {module}.{name}")
        return super().find_class(module, name)


def _require_arrays_alone(path: str) -> None:
    """Detectron2's zoo is pickled, and its loader would run any code in such a file."""
    try:
        with open(path, "rb") as file:
            _ArrayUnpickler(file, encoding="latin1").load()
    except (pickle.UnpicklingError, EOFError) as error:
        raise InputError(f"{path}: damaged, or not a file of arrays alone: {error}") from error


def stored_config(path: str | Path) -> CfgNode | None:
    """The config inside one of our checkpoints, for this machine; None for other weights."""
    if str(path).endswith(".pkl"):
        return None
    checkpoint = read_checkpoint(PathManager.get_local_path(str(path)))
    if "format_version" not in checkpoint:
        return None
    cfg = default_config()
    device = cfg.MODEL.DEVICE
    # Detectron2's own keys differ between its versions.
    cfg.set_new_allowed(True)
    cfg.merge_from_other_cfg(CfgNode(yaml.safe_load(checkpoint["config"])))
    cfg.set_new_allowed(False)
    cfg.MODEL.DEVICE, cfg.MODEL.WEIGHTS = device, str(path)
    return cfg


def adopt_fitted_settings(cfg: CfgNode, trained: CfgNode) -> None:
    """Copy into `cfg` what training took from the data."""
    cfg.DATASETS.CLASSES = trained.DATASETS.CLASSES
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = trained.MODEL.ROI_HEADS.NUM_CLASSES
    cfg.MODEL.RETINANET.NUM_CLASSES = trained.MODEL.RETINANET.NUM_CLASSES
    cfg.MODEL.STDNET.ANCHOR_SIZES = trained.MODEL.STDNET.ANCHOR_SIZES


class Checkpointer(DetectionCheckpointer):
    """Writes atomically, and refuses weights that would leave part of the model random.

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

    def save(self, name: str, **extra: Any) -> None:
        if not self.save_to_disk:
            return
        weights = self.model.state_dict()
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
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            torch.save(content, file)
        with atomic_path(path.with_name("last_checkpoint")) as scratch:
            scratch.write_text(path.name)
        logger.info("Saved %s", path)

    def _load_file(self, filename: str) -> dict[str, Any]:
        self._path = filename
        if filename.endswith(".pkl"):
            _require_arrays_alone(filename)
            return super()._load_file(filename)
        return read_checkpoint(filename)

    def _load_model(self, checkpoint: dict[str, Any]) -> Any:
        self._ours = "format_version" in checkpoint
        if self._starting:
            checkpoint["model"].pop(_ANCHORS, None)  # those fitted to the new data stay
        return super()._load_model(checkpoint)

    def _log_incompatible_keys(self, incompatible: Any) -> None:
        misshapen = {key for key, *_ in incompatible.incorrect_shapes}
        unfilled = misshapen | {k for k in incompatible.missing_keys if "num_batches" not in k}
        if self._starting:
            # A feature pyramid is in the backbone too, but is new by design.
            faults = {key for key in unfilled if key.startswith("backbone.") and "fpn" not in key}
            faults |= {key for key in misshapen if key.split(".")[-2] not in _OUTPUT_LAYERS}
        else:  # others' weights may hold more than is needed, such as a mask head
            faults = unfilled | set(incompatible.unexpected_keys if self._ours else ())
        if faults:
            raise InputError(
                f"{self._path}: does not fit this model: {len(faults)} weights are missing, "
                f"left over or of another shape, such as {min(faults)}"
            )
        if fresh := sorted({key.partition(".")[0] for key in unfilled - {_ANCHORS}}):
            logger.info("Parts with layers that start untrained: %s", ", ".join(fresh))
