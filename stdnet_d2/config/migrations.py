"""Bringing a whole config of an earlier version up to date."""

from detectron2.config import CfgNode

from ..modeling.lite_keys import lite_keys_in
from .files import Settings


def migrate(cfg: CfgNode) -> None:
    """In 0.2.0, STDnetLite's parts were switches of STDnet. Keys and weights keep their names."""
    if cfg.MODEL.META_ARCHITECTURE == "STDnet" and lite_keys_in(cfg):
        cfg.MODEL["META_ARCHITECTURE"] = "STDnetLite"


def migrate_stored(settings: Settings) -> Settings:
    """Up to 0.2.0, which had no score threshold, AdamW always clipped the whole model's 2-norm."""
    old = is_dump(settings) and "TEST.SCORE_THRESHOLD" not in settings
    if old and settings.get("SOLVER.OPTIMIZER") == "AdamW":
        clipping = "SOLVER.CLIP_GRADIENTS"
        return settings | {f"{clipping}.CLIP_TYPE": "full_model", f"{clipping}.NORM_TYPE": 2.0}
    return settings


def is_dump(settings: Settings) -> bool:
    """Whether training wrote these, with every key that there is."""
    return "GLOBAL.HACK" in settings
