"""A config file and the files that it inherits from through `_BASE_`.

Detectron2's own reader follows URLs and cycles, and has no limits.
"""

from collections.abc import Iterator
from os.path import expanduser, isfile
from pathlib import Path
from typing import Any

from ..errors import InputError
from .yaml_text import MAX_CHARACTERS, parse_settings

_PACKAGE = Path(__file__).parents[1]
# Inside an installed package, or beside it in a checkout.
CONFIGS = (_PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent) / "configs"
_MAX_FILES = 64

Layer = tuple[Path, dict[str, Any]]


def read_layers(config_file: str | Path) -> list[Layer]:
    """Each file with its settings, in the order that they apply: `config_file` comes last."""
    files_read = 0

    def visit(path: Path, heirs: tuple[Path, ...]) -> Iterator[Layer]:
        nonlocal files_read
        files_read += 1
        if path.resolve() in heirs:
            raise InputError(f"{path}: inherits from itself through _BASE_")
        if files_read > _MAX_FILES:
            raise InputError(f"{config_file}: its _BASE_ chain has over {_MAX_FILES} files")
        try:
            with path.open(encoding="utf-8") as file:
                settings = parse_settings(file.read(MAX_CHARACTERS + 1))
            names = settings.pop("_BASE_", [])
            names = names if isinstance(names, list) else [names]
            bases = [_find(str(name), path.parent) for name in names]
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        for base in bases:
            yield from visit(base, (*heirs, path.resolve()))
        yield path, settings

    return list(visit(_find(str(config_file), Path()), ()))


def _find(name: str, folder: Path) -> Path:
    if "://" in name:
        raise InputError(f"{name}: configs are not fetched; give a local file")
    for path in folder / expanduser(name), CONFIGS / name.removeprefix("configs/"):
        if isfile(path):
            return path
    raise InputError(f"{name}: no such config file, in {folder.absolute()} or in {CONFIGS}")
