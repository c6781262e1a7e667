"""What a plain install leaves out."""

from importlib.util import find_spec


def require_detectron2() -> None:
    if find_spec("detectron2") is None:
        raise ModuleNotFoundError(
            "training and checkpoints (.pth) need PyTorch and Detectron2; ONNX models do not. In a "
            'checkout of stdnet_d2, run `pip install ".[train]"`. Then get Detectron2 with '
            "`conda install -c conda-forge detectron2`, or with `pip install "
            "--no-build-isolation git+https://github.com/facebookresearch/detectron2.git`. "
            "`make setup` does it all",
            name="detectron2",
        )
