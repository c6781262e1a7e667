"""Scores for tracks, equal to TrackEval's."""

from .scores import TRACKING_KEYS, id_switches, tracking_scores

__all__ = ["TRACKING_KEYS", "id_switches", "tracking_scores"]
