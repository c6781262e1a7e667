"""Linking detections over time: arrays in, arrays out.

`TubeletLinker` is STDnet-ST's (section 3.2). `TrackLinker` is ours.
"""

from .detections import FrameDetections
from .report import TrackedDetections
from .state import Tracks
from .tracks import TrackLinker
from .tubelets import History, TubeletLinker

__all__ = [
    "FrameDetections",
    "History",
    "TrackLinker",
    "TrackedDetections",
    "Tracks",
    "TubeletLinker",
]
