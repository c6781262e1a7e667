"""YAML from anywhere as a flat dict of settings, within limits."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import yaml

from ..errors import InputError

MAX_CHARACTERS = 256_000  # with aliases written out; a whole config has about 7,000
_MAX_VALUE_CHARACTERS = 20_000
_MAX_DEPTH = 16


def parse_settings(text: str) -> dict[str, Any]:
    """Such as {"SOLVER.BASE_LR": 0.01}. Tags that name Python objects are an error."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a config may have up to {MAX_CHARACTERS:,} characters")
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        if root is None:
            return {}
        _measure(root, 0)
        tree = loader.construct_document(root)
    except RecursionError as error:
        raise InputError(f"nested more than {_MAX_DEPTH} deep") from error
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


def _measure(node: yaml.Node, depth: int) -> int:
    """The node's size with its aliases written out. Gives up as soon as a limit is passed."""
    if depth > _MAX_DEPTH:
        raise InputError(f"nested more than {_MAX_DEPTH} deep")
    if isinstance(node, yaml.ScalarNode):
        if len(node.value) > _MAX_VALUE_CHARACTERS:
            raise InputError(f"a value may have up to {_MAX_VALUE_CHARACTERS:,} characters")
        return len(node.value) + 1
    children = node.value
    if isinstance(node, yaml.MappingNode):
        keys = Counter(key.value for key, _ in children if isinstance(key, yaml.ScalarNode))
        if repeated := [key for key, count in keys.items() if count > 1]:
            raise InputError(f"{repeated[0]} is there twice, and YAML would drop the first")
        children = [child for pair in children for child in pair]
    size = 1
    for child in children:
        size += _measure(child, depth + 1)
        if size > MAX_CHARACTERS:
            raise InputError(f"its aliases expand to over {MAX_CHARACTERS:,} characters")
    return size
