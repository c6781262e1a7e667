"""Config keys, and loading a config safely."""

from .files import CONFIGS
from .keys import add_lstt_config, add_stdnet_config, default_config
from .loading import load_config, with_overrides

__all__ = [
    "CONFIGS",
    "add_lstt_config",
    "add_stdnet_config",
    "default_config",
    "load_config",
    "with_overrides",
]
