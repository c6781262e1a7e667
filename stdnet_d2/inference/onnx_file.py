"""Our ONNX files: a graph, with the pipeline's settings in its metadata. See docs/deployment.md."""

import binascii
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..data.planes import LOOK_PLANES
from ..errors import InputError
from .cell_maps import BOX_MAPS
from .runtimes import describe
from .settings import Settings

FORMAT_VERSION = 1
_MAX_BYTES = 2**30


class Int8Form(NamedTuple):
    """A dense graph in bytes, with operators of ONNX Runtime's own."""

    graph: bytes
    block: int  # it takes squares of this side as one cell each, which makes its first layer 1×1


@dataclass(frozen=True)
class OnnxFile:
    graph: bytes
    settings: Settings
    int8: Int8Form | None = None

    @classmethod
    def read(cls, path: Path) -> "OnnxFile":
        if (size := path.stat().st_size) > _MAX_BYTES:
            raise InputError(f"{path}: holds {size >> 20:,} MB; the limit is {_MAX_BYTES >> 20:,}")
        graph = path.read_bytes()
        try:
            metadata, shapes = describe(graph)
            settings = _settings_in(metadata)
            _require_fit(settings, shapes)
            int8 = _int8_in(metadata)
        except (json.JSONDecodeError, binascii.Error) as error:
            raise InputError(f"{path}: its settings are damaged: {error}") from error
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        return cls(graph, settings, int8)

    def with_overrides(self, overrides: Sequence[str]) -> "OnnxFile":
        return replace(self, settings=self.settings.with_overrides(overrides))


def as_metadata(settings: Settings, int8: Int8Form | None = None) -> dict[str, str]:
    """Text stays as it is, and all else becomes JSON."""
    values = {"format_version": FORMAT_VERSION, **asdict(replace(settings, precision="auto"))}
    if int8:
        values |= {"int8_graph": b64encode(int8.graph).decode(), "int8_block": int8.block}
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}


def _settings_in(metadata: dict[str, str]) -> Settings:
    if not {"classes", "color_format", "motion_lags"} <= metadata.keys():
        raise InputError("was not written by `stdnet-d2 export` or `stdnet-d2 train`")
    version = metadata.get("format_version", "0")
    if version not in map(str, range(FORMAT_VERSION + 1)):
        raise InputError(
            f"has format {version:.20}, and this version of stdnet_d2 "
            f"reads up to {FORMAT_VERSION}: upgrade it"
        )
    values = {
        name: metadata[name] if isinstance(default, str) else json.loads(metadata[name])
        for name, default in asdict(Settings()).items()
        if name in metadata
    }
    return Settings().updated(values)


def _int8_in(metadata: dict[str, str]) -> Int8Form | None:
    if "int8_graph" not in metadata:
        return None
    if metadata.get("int8_block") not in ("1", "2", "4"):
        raise InputError("its settings are damaged: int8_block")
    return Int8Form(b64decode(metadata["int8_graph"]), int(metadata["int8_block"]))


def _require_fit(settings: Settings, shapes: dict[str, list[int | str]]) -> None:
    if settings.dense:
        classes = len(settings.classes)
        wanted = [LOOK_PLANES + len(settings.plane_distances), BOX_MAPS + classes * (classes > 1)]
        channels = [*shapes.get("planes", [])[-1:], *shapes.get("maps", [])[-1:]]
    else:
        wanted, channels = [3 + len(settings.motion_lags)], shapes.get("image", [])[:1]
    if channels != wanted:
        raise InputError("its graph does not fit the inputs or classes that it names")
