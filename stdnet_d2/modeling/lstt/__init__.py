"""LSTT, the long short-term transformer for small objects in video, on Deformable DETR.

Shape letters:
    N: images   S: cells of all pyramid levels   C: channels   Q: queries   G: objects, padded
    F: short-term frames   H: heads   L: levels   P: sampling points
Boxes are centre x, centre y, width and height, as fractions of the padded image, and always fp32.
"""

from .meta_arch import LSTT

__all__ = ["LSTT"]
