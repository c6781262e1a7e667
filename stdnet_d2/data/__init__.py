"""Labelled videos and saved results.

formats/ reads labels, a module a layout, and results/ reads and writes detections. Both stand on
parsing/. The modules here find a dataset by name, work out what its files leave unsaid, and
check it.
"""

from ..structures import ANY_CLASS, XS_AREA, BoxTable, Dataset, Results, Video
from .catalog import load_dataset
from .results import RESULT_FORMATS, read_results, write_results

__all__ = [
    "ANY_CLASS",
    "RESULT_FORMATS",
    "XS_AREA",
    "BoxTable",
    "Dataset",
    "Results",
    "Video",
    "load_dataset",
    "read_results",
    "write_results",
]
