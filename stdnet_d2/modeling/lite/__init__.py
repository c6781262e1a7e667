"""STDnetLite: STDnet with parts that go past the paper. Shape letters are those of `stdnet`."""

from .coarse import FAR_STEP
from .meta_arch import STDnetLite

__all__ = ["FAR_STEP", "STDnetLite"]
