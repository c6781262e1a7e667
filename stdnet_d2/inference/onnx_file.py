"""Our ONNX files: a graph, with the pipeline's settings in its metadata. See docs/deployment.md."""

import binascii
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..errors import InputError
from .runtimes import read_metadata
from .settings import Settings

FORMAT_VERSION = 1
_MAX_BYTES = 2**30


@dataclass(frozen=True)
class OnnxFile:
    name: str  # for messages
    graph: bytes
    settings: Settings
    int8_graph: bytes | None = None  # the same in bytes, with operators of ONNX Runtime's own

    @classmethod
    def read(cls, path: Path) -> "OnnxFile":
        if (size := path.stat().st_size) > _MAX_BYTES:
            raise InputError(f"{path}: holds {size >> 20:,} MB; the limit is {_MAX_BYTES >> 20:,}")
        return cls.parse(path.read_bytes(), str(path))

    @classmethod
    def parse(cls, graph: bytes, name: str) -> "OnnxFile":
        try:
            metadata = read_metadata(graph)
            version = metadata.get("format_version", "0")
            if version not in map(str, range(FORMAT_VERSION + 1)):
                raise InputError(
                    f"has format {version:.20}, and this version of stdnet_d2 "
                    f"reads up to {FORMAT_VERSION}: upgrade it"
                )
            if not {"classes", "color_format", "motion_lags"} <= metadata.keys():
                raise InputError("was not written by `stdnet-d2 export` or `stdnet-d2 train`")
            texts = {key for key, value in asdict(Settings()).items() if isinstance(value, str)}
            values = {
                key: metadata[key] if key in texts else json.loads(metadata[key])
                for key in metadata.keys() & asdict(Settings()).keys()
            }
            int8 = b64decode(metadata["int8_graph"]) if "int8_graph" in metadata else None
            return cls(name, graph, Settings().updated(values), int8)
        except (json.JSONDecodeError, binascii.Error) as error:
            raise InputError(f"{name}: its settings are damaged: {error}") from error
        except InputError as error:
            raise InputError(f"{name}: {error}") from error

    def with_overrides(self, overrides: Sequence[str]) -> "OnnxFile":
        return replace(self, settings=self.settings.with_overrides(overrides))


def as_metadata(settings: Settings, int8_graph: bytes | None = None) -> dict[str, str]:
    """Text stays as it is, and all else becomes JSON."""
    values = {"format_version": FORMAT_VERSION, **asdict(replace(settings, precision="auto"))}
    values |= {"int8_graph": b64encode(int8_graph).decode()} if int8_graph else {}
    return {key: v if isinstance(v, str) else json.dumps(v) for key, v in values.items()}
