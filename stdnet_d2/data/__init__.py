"""Datasets: formats, frames, training samples and generated clips."""

from .catalog import load_dataset
from .records import ANY_CLASS, XS_AREA, BoxTable, Dataset, Video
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
