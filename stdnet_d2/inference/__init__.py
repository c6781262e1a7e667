"""The one path of a frame: source -> inputs -> detector -> linker -> sink. See pipeline.py."""

from .loading import load_pipeline
from .pipeline import Pipeline
from .records import FrameResult
from .settings import Settings

__all__ = ["FrameResult", "Pipeline", "Settings", "load_pipeline"]
