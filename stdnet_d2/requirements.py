"""The one dependency that pip cannot install."""

from importlib.util import find_spec


def require_detectron2() -> None:
    if find_spec("detectron2") is None:
        raise ModuleNotFoundError(
            "training and detecting need Detectron2, which is not on PyPI. Get it with "
            "`conda install -c conda-forge detectron2`, or, with PyTorch installed, `pip install "
            "--no-build-isolation git+https://github.com/facebookresearch/detectron2.git`. "
            "In a checkout of stdnet_d2, `make setup` does it all",
            name="detectron2",
        )
