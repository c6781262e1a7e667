"""Tensor operations: one function each, for any device."""

from .backend import plain_forms, upload
from .deformable_attention import deformable_attention
from .region_align import align_in_regions
from .region_correlation import correlate_regions, describe_regions, describe_regions_at
from .region_gather import gather_regions

__all__ = [
    "align_in_regions",
    "correlate_regions",
    "deformable_attention",
    "describe_regions",
    "describe_regions_at",
    "gather_regions",
    "plain_forms",
    "upload",
]
