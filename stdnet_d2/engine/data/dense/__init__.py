"""Training samples for STDnetDense: crops of real video and generated scenes, mixed in a pool."""

from .loader import build_dense_train_loader

__all__ = ["build_dense_train_loader"]
