"""Importing this package puts its models in Detectron2's registries."""

from .dense import STDnetDense
from .ignore_aware_rcnn import IgnoreAwareRCNN
from .lite import STDnetLite
from .lstt import LSTT
from .stdnet import STDnet

__all__ = ["LSTT", "IgnoreAwareRCNN", "STDnet", "STDnetDense", "STDnetLite"]
