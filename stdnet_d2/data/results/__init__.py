"""Saved detections: a module a format, and the reading and writing that all formats share."""

from .notes import note_path
from .reading import read_results
from .writing import RESULT_FORMATS, RESULT_SUFFIXES, result_writer, write_results

__all__ = [
    "RESULT_FORMATS",
    "RESULT_SUFFIXES",
    "note_path",
    "read_results",
    "result_writer",
    "write_results",
]
