"""STDnetDense: STDnet's stride-4 early layers and its RCN, grown into a whole detector.

Shape letters:
    N: images   G: objects an image, padded   H, W: cells
"""

from .backbone import build_dense_backbone
from .meta_arch import STDnetDense

__all__ = ["STDnetDense", "build_dense_backbone"]
