"""Very small object detection in video, on Detectron2."""

from importlib import import_module
from typing import Any

from .requirements import require_detectron2

__version__ = "0.3.0"

# Resolved on first use, so that commands without a model never import torch.
_EXPORTS = {
    "Trainer": "engine.trainer",
    "VideoEvaluator": "engine.evaluator",
    "VideoPredictor": "engine.predictor",
    "add_lstt_config": "config",
    "add_stdnet_config": "config",
    "build_video_test_loader": "engine.video_loader",
    "build_video_train_loader": "engine.data.loaders",
    "load_config": "config",
    "track": "inference.tracking",
    "train_main": "cli.train",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name != "track":
        require_detectron2()
    return getattr(import_module(f".{_EXPORTS[name]}", __name__), name)
