"""STDnet and STDnet++ (Bosquet, Mucientes and Brea, Pattern Recognition 116, 2021).

Shape letters:
    N: images   G: objects an image, padded   R: regions   S: cells a region side
    A: anchors a cell   K: boxes   C: channels
Boxes are x1, y1, x2, y2 in frame pixels, and always fp32.
"""

from .backbone import build_stdnet_backbone
from .meta_arch import STDnet
from .roi_heads import STDnetCascadeROIHeads, STDnetROIHeads

__all__ = [
    "STDnet",
    "STDnetCascadeROIHeads",
    "STDnetROIHeads",
    "build_stdnet_backbone",
]
