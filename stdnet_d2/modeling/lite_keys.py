"""The config keys that tell STDnetLite from STDnet."""

from operator import attrgetter

from detectron2.config import CfgNode

_SWITCHES = (
    "MODEL.STDNET.COARSE_CHANNELS",
    "MODEL.STDNET.CROWDS",
    "INPUT.MOTION_LAGS",
    "INPUT.LOCAL_CONTRAST",
)


def lite_keys_in(cfg: CfgNode) -> list[str]:
    """Those that `cfg` switches on, and that only STDnetLite honours."""
    head = ["MODEL.STDNET.HEAD"] if cfg.MODEL.STDNET.HEAD != "anchors" else []
    return head + [key for key in _SWITCHES if attrgetter(key)(cfg)]
