"""Very small object detection in video, on Detectron2."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that commands without a model never import torch.
_EXPORTS = {
    "VideoEvaluator": "evaluation.evaluator",
    "VideoPredictor": "predictor",
    "add_lstt_config": "config",
    "add_stdnet_config": "config",
    "build_video_test_loader": "data.loaders",
    "build_video_train_loader": "data.loaders",
    "load_config": "config",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_EXPORTS[name]}", __name__), name)
