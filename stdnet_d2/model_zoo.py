"""Trained models that ship with the package, by name. MODEL_ZOO.md describes them."""

from pathlib import Path

from .errors import InputError

DEFAULT_MODEL = "stdnet_st_lite"
_WEIGHTS = Path(__file__).parent / "weights"


def zoo_names() -> list[str]:
    return sorted(path.stem for path in _WEIGHTS.glob("*.pth"))


def find_checkpoint(model: str | Path) -> str:
    """The location of a zoo model, a checkpoint file, or weights such as timm://resnet50.tv_in1k."""
    model = str(model)
    if "://" in model and ".." in model.split("/"):
        # A download is stored under the path in its address.
        raise InputError(f"{model}: an address with .. in it is not fetched")
    if "://" in model or Path(model).is_file():
        return model
    if model in zoo_names():
        return str(_WEIGHTS / f"{model}.pth")
    raise InputError(
        f"{model}: neither a checkpoint file nor a zoo model ({', '.join(zoo_names())})"
    )


def find_onnx(model: str | Path) -> Path | None:
    """The ONNX file that `model` is, or that the zoo has of it; None for a checkpoint."""
    path = Path(find_checkpoint(model))
    if path.suffix.lower() == ".onnx":
        return path
    return onnx_in_zoo(path) if str(model) in zoo_names() else None


def onnx_in_zoo(checkpoint: str | Path) -> Path | None:
    """The ONNX file that ships beside a checkpoint of the zoo."""
    path = Path(checkpoint)
    if path.parent == _WEIGHTS and path.with_suffix(".onnx").is_file():
        return path.with_suffix(".onnx")
    return None
