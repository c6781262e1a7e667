"""What a YOLO dataset says of itself: its classes, and where its splits lie."""

import re
from os.path import exists, isdir
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...limits import MAX_SETTINGS_BYTES
from ..parsing.folders import SPLITS, files, find, locate
from ..parsing.text import checked_class_names, read_class_names, read_text
from .yolo_folders import settled

SETTINGS_SUFFIXES = (".yaml", ".yml", ".data", ".names")
NAME_LISTS = ("classes.txt", "_darknet.labels")


class Settings(NamedTuple):
    file: Path
    classes: tuple[str, ...]
    entries: dict[str, Any]

    def distinct_splits(self) -> list[str]:
        """Of splits with the same images, the first."""
        first: dict[tuple[Path, ...], str] = {}
        for name, sources in self.splits().items():
            first.setdefault(tuple(source.resolve() for source in sources), name)
        return list(first.values())

    def stated(self) -> dict[str, list[Any]]:
        """The folders and list files of each split, as the settings give them."""
        return {
            key: value if isinstance(value, list) else [value]
            for key, value in self.entries.items()
            # CVAT names a split as the user did.
            if value and (key.lower() in SPLITS or (key != "names" and str(value).endswith(".txt")))
        }

    def splits(self) -> dict[str, tuple[Path, ...]]:
        """Each split that is on disk, as its folders and list files."""
        here, roots = self.file.parent, self._roots()
        found: dict[str, tuple[Path, ...]] = {}
        for key, names in self.stated().items():
            if sources := tuple(filter(None, (_place(name, roots) for name in names))):
                found[key] = sources
        for split in () if found else SPLITS:
            usual = (here / "images" / split, here / split / "images")
            if folder := next(filter(Path.is_dir, usual), None):
                found[split] = (folder,)
        return found

    def whole_split(self, key: str) -> tuple[Path, ...]:
        names, roots = self.stated().get(key, []), self._roots()
        if 0 < len(lost := [name for name in names if not _place(name, roots)]) < len(names):
            raise InputError(f"{self.file}: found no {lost[0]} for `{key}`")
        return self.splits()[key]

    def _roots(self) -> list[Path]:
        here = self.file.parent
        if not isinstance(stated := self.entries.get("path"), str):
            return [here]
        if isdir(here / stated):
            return [here / stated, here]
        usual = [here, here / "datasets", here.parent / "datasets"]  # Ultralytics' own folder
        return [locate(stated, usual) or here, here]


def settings_file(folder: Path) -> Path | None:
    """The file with the class names, in or above a dataset's or a split's folder."""
    for place in (folder, *folder.parents[:2]):
        if len(yamls := files(place, ".yaml", ".yml")) > 1:
            raise InputError(f"{place}: holds several YAML files; name the one with the classes")
        lists = (find(inner, name) for inner in (place, place / "labels") for name in NAME_LISTS)
        darknet = [*files(place, ".data"), *files(place, ".names")]
        if found := [*yamls, *darknet, *filter(Path.is_file, lists)]:
            return found[0]
    return None


def read_settings(path: Path) -> Settings:
    if path.suffix.lower() == ".data":  # Darknet's lines of `key = value`
        lines = read_text(path, MAX_SETTINGS_BYTES)
        entries = dict(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=[ \t]*(.*\S)", lines))
        if (names := locate(entries.get("names", ""), [path.parent])) is None:
            raise InputError(f"{path}: found no file of class names, as `names = obj.names`")
        return Settings(path, read_class_names(names), entries)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return Settings(path, read_class_names(path), {})
    entries = _read_yaml(path)
    listed = entries.get("names")
    if isinstance(listed, dict):
        listed = [listed.get(str(index)) for index in range(len(listed))]
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        raise InputError(f"{path}: `names` must list the classes, or number them from 0")
    return Settings(path, checked_class_names(listed, path), entries)


def _read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        # This loader builds only strings, lists and dicts: no objects, and `no` stays a name.
        settings = yaml.load(read_text(path, MAX_SETTINGS_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not readable YAML: {error}") from error
    return settings if isinstance(settings, dict) else {}


def _place(name: Any, roots: list[Path]) -> Path | None:
    if not isinstance(name, str) or not name:
        return None
    # Roboflow writes ../train/images for what lies in train/images.
    inner = locate(name, roots) if name.startswith("..") and exists(roots[-1] / name[3:]) else None
    place = inner or next((root / name for root in roots if exists(root / name)), None)
    if (place := place or locate(name, roots)) is None:
        return None
    return settled(find(place, "images") if isdir(find(place, "images")) else place)
