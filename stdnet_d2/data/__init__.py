"""Labelled videos and saved results: their formats, their checks, and generated ones."""

from ..structures import ANY_CLASS, XS_AREA, BoxTable, Dataset, Video
from .catalog import load_dataset
from .results import RESULT_FORMATS, read_results, write_results

__all__ = [
    "ANY_CLASS",
    "RESULT_FORMATS",
    "XS_AREA",
    "BoxTable",
    "Dataset",
    "Video",
    "load_dataset",
    "read_results",
    "write_results",
]
