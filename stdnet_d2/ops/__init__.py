"""Tensor operations: one function each, for any device."""

from .deformable_attention import deformable_attention
from .region_align import align_in_regions
from .region_correlation import correlate_regions, describe_regions
from .region_gather import gather_regions

__all__ = [
    "align_in_regions",
    "correlate_regions",
    "deformable_attention",
    "describe_regions",
    "gather_regions",
]
