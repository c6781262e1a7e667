"""Scoring detections against labels. Importing this package loads neither torch nor Detectron2."""

from .protocols import PROTOCOLS
from .scores import score, score_centres
from .tables import format_scores

__all__ = ["PROTOCOLS", "format_scores", "score", "score_centres"]
