"""Bringing a whole config of an earlier version up to date."""

from detectron2.config import CfgNode

from ..modeling.lite_keys import lite_keys_in


def migrate(cfg: CfgNode) -> None:
    """In 0.2.0, STDnetLite's parts were switches of STDnet. Keys and weights keep their names."""
    if cfg.MODEL.META_ARCHITECTURE == "STDnet" and lite_keys_in(cfg):
        cfg.MODEL["META_ARCHITECTURE"] = "STDnetLite"
