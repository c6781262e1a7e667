"""Tubelet linking (STDnet-ST, section 3.2): arrays in, arrays out."""

from .tubelets import FrameDetections, History, TubeletLinker

__all__ = ["FrameDetections", "History", "TubeletLinker"]
