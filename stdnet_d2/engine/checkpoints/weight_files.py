"""Reading weights from anywhere: tensors and plain values only, within limits."""

import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...errors import InputError

FORMAT_VERSION = 1
MAX_BYTES = 4 * 2**30  # LSTT on ResNet-101 with its optimizer takes under 1 GB
_MAX_INDEX_BYTES = 16 * 2**20  # the pickled part: names, shapes and the config


class DamagedCheckpointError(InputError):
    """The file is not whole, or was never a checkpoint."""


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """A `torch.save` file, or a .pkl of Detectron2's zoo. The weights are under "model"."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such checkpoint")
    _limit(path, path.stat().st_size, MAX_BYTES)
    if torch.__version__ < "2.6":
        raise InputError("PyTorch before 2.6 cannot read checkpoints safely: upgrade it")
    try:
        content = _read_zoo_pickle(path) if path.suffix == ".pkl" else _read_torch_file(path)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # unpickling bad bytes can raise anything
        raise DamagedCheckpointError(
            f"{path}: damaged, or not a checkpoint of tensors alone"
        ) from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: not a checkpoint")
    version = content.get("format_version", 0)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path}: has format {version}, and this version of stdnet_d2 "
            f"reads up to {FORMAT_VERSION}: upgrade it"
        )
    content = content if "model" in content else {"model": content}
    weights = content["model"]
    if not isinstance(weights, dict) or not all(
        isinstance(key, str) and isinstance(value, torch.Tensor) for key, value in weights.items()
    ):
        raise InputError(f"{path}: not a checkpoint: it has no weights by name")
    # With strides of 0, a few bytes can stand for a tensor of any size.
    _limit(path, sum(value.numel() * value.element_size() for value in weights.values()), MAX_BYTES)
    return content


def _limit(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{path}: holds {size >> 20:,} MB where the limit is {limit >> 20:,} MB")


def _read_torch_file(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
            _limit(path, sum(part.file_size for part in parts), MAX_BYTES)
            index_bytes = sum(p.file_size for p in parts if p.filename.lower().endswith(".pkl"))
            _limit(path, index_bytes, _MAX_INDEX_BYTES)
            if damaged := archive.testzip():  # torch does not look at the checksums
                raise zipfile.BadZipFile(damaged)
    # Given a name, torch would pick a reader by its suffix.
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its remarks on a file that it is about to refuse
        return torch.load(file, map_location="cpu", weights_only=True)


def _read_zoo_pickle(path: Path) -> dict[str, Any]:
    """What Detectron2 makes of such a file. Its own loader would run any code in it."""
    with path.open("rb") as file:
        content = _ArrayUnpickler(file, encoding="latin1").load()
    if "model" not in content or "__author__" not in content:
        blobs = content.get("blobs", content)
        content = {
            "model": {key: blob for key, blob in blobs.items() if not key.endswith("_momentum")},
            "__author__": "Caffe2",
            "matching_heuristics": True,
        }
    arrays = content["model"].items()
    return {**content, "model": {key: a.tensor for key, a in arrays if isinstance(a, _Array)}}


class _Dtype:
    """Numbers only. NumPy's own would let a file pass its bytes off as pointers to objects."""

    def __init__(self, code: str, *_: Any) -> None:
        if not re.fullmatch(r"[biuf][1248]", code):
            raise pickle.UnpicklingError(f"an array of {code}")
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.big_endian = state[1] == ">"


class _Array:
    """Stands in for a pickled NumPy array."""

    tensor: torch.Tensor

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self.tensor = _from_buffer(data, dtype, shape, "F" if fortran else "C").tensor


def _from_buffer(
    data: Any, dtype: _Dtype, shape: Any = (), order: Any = "C", axes: Any = None
) -> _Array:
    values = np.frombuffer(_as_bytes(data), f"{'>' if dtype.big_endian else '<'}{dtype.code}")
    values = values.reshape(shape).transpose(axes) if axes else values.reshape(shape, order=order)
    array = _Array()
    array.tensor = torch.from_numpy(values.astype(dtype.code))
    return array


def _as_bytes(data: Any, *_: Any) -> Any:
    return data.encode("latin1") if isinstance(data, str) else data


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return {
            "collections.OrderedDict": OrderedDict,
            "_codecs.encode": _as_bytes,
            "numpy.dtype": _Dtype,
            "numpy.ndarray": _Array,
            "numpy.core.multiarray._reconstruct": _Array,
            "numpy.core.multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype),
            "numpy.core.numeric._frombuffer": _from_buffer,
        }[f"{module.replace('._core', '.core')}.{name}"]
