"""YAML from anywhere as flat settings. Detectron2's own reader runs code and follows URLs."""

from collections import Counter
from collections.abc import Iterator
from os.path import expanduser, isfile
from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError

_PACKAGE = Path(__file__).parents[1]
# Inside an installed package, or beside it in a checkout.
CONFIGS = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"
_MAX_CHARACTERS = 256_000  # with aliases written out; a whole config has about 8,000
_MAX_VALUE_CHARACTERS = 20_000
_MAX_FILES = 64

Settings = dict[str, Any]  # such as {"SOLVER.BASE_LR": 0.01}


def read_layers(config_file: str | Path) -> list[tuple[Path, Settings]]:
    """A file and those it inherits from, in the order that they apply: `config_file` is last."""
    pending = [_find(str(config_file), Path())]
    layers: list[tuple[Path, Settings]] = []
    while pending:
        if len(layers) == _MAX_FILES:
            raise InputError(f"{config_file}: _BASE_ loops, or names over {_MAX_FILES} files")
        path = pending.pop()
        try:
            with path.open(encoding="utf-8") as file:
                settings = parse_settings(file.read(_MAX_CHARACTERS + 1))
            names = settings.pop("_BASE_", [])
            names = names if isinstance(names, list) else [names]
            pending += [_find(str(name), path.parent) for name in names]
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        layers.insert(0, (path, settings))
    return layers


def parse_settings(text: str) -> Settings:
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"a config may have up to {_MAX_CHARACTERS:,} characters")
    try:
        loader = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is None:
            return {}
        _check_nodes(root)
        tree = loader.construct_document(root)
    except RecursionError as error:
        raise InputError("nested too deeply") from error
    # PyYAML lets through what Python makes of values such as `!!int x` and `!!bool x`.
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise InputError(str(error)) from error
    if not isinstance(tree, dict):
        raise InputError("a config is a mapping of KEY: value")
    return dict(flatten(tree))


def flatten(tree: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _find(name: str, folder: Path) -> Path:
    if "://" in name:
        raise InputError(f"{name}: configs are not fetched; give a local file")
    for path in folder / expanduser(name), CONFIGS / name.removeprefix("configs/"):
        if isfile(path):
            return path
    raise InputError(f"{name}: no such config file, in {folder.absolute()} or in {CONFIGS}")


def _check_nodes(root: yaml.Node) -> None:
    pending, size = [root], 0
    while pending:
        node = pending.pop()
        if (size := size + len(node.value) + 1) > _MAX_CHARACTERS:
            raise InputError(f"its aliases expand to over {_MAX_CHARACTERS:,} characters")
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
            if repeated := [key for key, count in keys.items() if count > 1]:
                raise InputError(f"{repeated[0]} is there twice, and YAML would drop the first")
            pending += [child for pair in node.value for child in pair]
        elif len(node.value) > _MAX_VALUE_CHARACTERS:
            raise InputError(f"a value may have up to {_MAX_VALUE_CHARACTERS:,} characters")
