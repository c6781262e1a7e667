"""Linking detections over time: arrays in, arrays out.

`TubeletLinker` is STDnet-ST's (section 3.2). `TrackLinker` is ours.
"""

from .detections import FrameDetections
from .tracks.live import TrackedDetections, TrackLinker, Tracks
from .tubelets.linker import History, TubeletLinker
from .video import TubeletVideoLinker, VideoLinker

__all__ = [
    "FrameDetections",
    "History",
    "TrackLinker",
    "TrackedDetections",
    "Tracks",
    "TubeletLinker",
    "TubeletVideoLinker",
    "VideoLinker",
]
