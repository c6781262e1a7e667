"""Configs from a file, from a checkpoint and from KEY VALUE pairs. None of them can run code."""

import math
import re
from ast import literal_eval
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

from ..errors import InputError
from .checks import check_config, leaves
from .files import CONFIGS, Settings, flatten, parse_settings, read_layers
from .keys import AddConfig, default_config
from .migrations import is_dump, migrate, migrate_stored

# Values that a `_BASE_` may not pass on, because whoever reads the config would not see them.
_NOT_INHERITED = {
    "MODEL.WEIGHTS": r"^(?!timm://|detectron2://).*://",
    "OUTPUT_DIR": r"^[/~]|(^|/)\.\.(/|$)",
}
# What a checkpoint says of the machine that wrote it.
_NOT_RESTORED = "MODEL.DEVICE", "MODEL.WEIGHTS", "OUTPUT_DIR", "_BASE_"
_OUR_MODELS = "MODEL.STDNET.", "MODEL.LSTT.", "MODEL.DENSE.", "MODEL.LINKING."


def load_config(
    config_file: str | Path, overrides: Sequence[str] = (), add_config: AddConfig = None
) -> CfgNode:
    """Read a YAML file, or one of ours such as "UAVDT/stdnet_st.yaml", then KEY VALUE pairs.

    Args:
        add_config: adds your own keys to the defaults.
    """
    cfg = default_config(add_config)
    layers = read_layers(config_file)
    for path, settings in layers:
        chosen = not is_dump(settings) and not path.resolve().is_relative_to(CONFIGS.resolve())
        try:
            _merge(cfg, migrate_stored(settings), chosen)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    values, in_sight = dict(flatten(cfg)), {*layers[-1][1], *overrides[::2]}
    for key, pattern in _NOT_INHERITED.items():
        if key not in in_sight and re.search(pattern, values[key], re.DOTALL):
            raise InputError(
                f"{config_file}: a _BASE_ may not set {key} to {values[key]}. "
                "If you want that, set it in this file or on the command line"
            )
    return with_overrides(cfg, overrides)


def restore_config(text: str, add_config: AddConfig = None) -> CfgNode:
    """The config that a checkpoint stores as `text`, without its device, weights and folder."""
    cfg = default_config(add_config)
    stored = migrate_stored(parse_settings(text))
    settings = {key: value for key, value in stored.items() if key not in _NOT_RESTORED}
    # Unknown keys are a user's own, or from another version of Detectron2.
    for key in sorted(settings.keys() - dict(flatten(cfg))):
        if key.startswith(_OUR_MODELS):
            raise InputError(f"{key} is from a later version of stdnet_d2; upgrade it")
        node, name = _place(cfg, key)
        plain = all(isinstance(leaf, int | float | str | None) for leaf in leaves(settings[key]))
        if name in node or not plain:
            raise InputError(f"{key} is no key that a config can have")
        node[name] = settings.pop(key)
    _merge(cfg, settings)
    return with_overrides(cfg, ())


def with_overrides(cfg: CfgNode, overrides: Sequence[str]) -> CfgNode:
    """Apply KEY VALUE pairs to `cfg`, and check the result."""
    if flag := next((key for key in overrides[::2] if key.startswith("--")), None):
        raise InputError(f"{flag} goes before the KEY VALUE settings")
    if len(overrides) % 2:
        raise InputError(f"settings come in KEY VALUE pairs, but got: {' '.join(overrides)}")
    _merge(cfg, dict(zip(overrides[::2], overrides[1::2], strict=True)), chosen=True)
    migrate(cfg)
    check_config(cfg)
    return cfg


def chosen_keys(cfg: CfgNode) -> set[str]:
    """Those that the user's own file or command line has changed."""
    return cfg.__dict__.setdefault("chosen", set())


def _merge(cfg: CfgNode, settings: Settings, chosen: bool = False) -> None:
    known = dict(flatten(cfg))
    for key, value in settings.items():
        if key not in known:
            raise InputError(f"{key}: no such config key{_suggestion(list(known), key)}")
        if key in ("DATASETS.TRAIN", "DATASETS.TEST") and isinstance(value, str):
            value = value if value.startswith(("(", "[")) else (value,)  # one needs no tuple syntax
        node, name = _place(cfg, key)
        if not _fits(decoded := _decode(value, known[key]), known[key]):
            raise InputError(f"{key} takes a value such as {known[key]!r}, not {value!r:.80}")
        if chosen and decoded != known[key]:
            chosen_keys(cfg).add(key)
        node[name] = decoded


def _place(node: CfgNode, key: str) -> tuple[CfgNode, str]:
    *sections, name = key.split(".")
    for section in sections:
        if not isinstance(node := node.setdefault(section, CfgNode()), dict):
            raise InputError(f"{key} is no key that a config can have")
    return node, name


def _suggestion(keys: list[str], key: str) -> str:
    wanted = key.upper()[:100]
    # The right name in the wrong section is as common as a slip of the finger.
    namesakes = [known for known in keys if known.split(".")[-1] == wanted.split(".")[-1]]
    nearest = (
        get_close_matches(wanted, keys, 1, 0.9)
        or get_close_matches(wanted, namesakes, 1, 0)
        or get_close_matches(wanted, keys, 1)
    )
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _decode(value: Any, current: Any) -> Any:
    """As Detectron2 does, but text stays text: a folder named 2024 is no number."""
    if isinstance(value, str) and (not isinstance(current, str) or value.startswith(("'", '"'))):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = literal_eval(value)
    if isinstance(current, list | tuple) and isinstance(value, list | tuple):
        return type(current)(value)
    if isinstance(current, float) and type(value) is int and abs(value) < 2**63:
        return float(value)
    return value


def _fits(value: Any, current: Any) -> bool:
    """Of the current value's type, and made of numbers and text alone."""
    kinds, current_kinds = ({type(leaf) for leaf in leaves(v)} for v in (value, current))
    return (
        (current is None or type(value) is type(current))
        and kinds <= {bool, int, float, str} | current_kinds
        and not (str in kinds and current_kinds and current_kinds <= {int, float})
        and not any(isinstance(leaf, float) and math.isnan(leaf) for leaf in leaves(value))
    )
