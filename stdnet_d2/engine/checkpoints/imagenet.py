"""ImageNet ResNets as `MODEL.WEIGHTS: timm://<name>`, converted to Detectron2's layer names."""

import re
from pathlib import Path
from typing import Any

import torch
from detectron2.utils.file_io import PathHandler, PathManager

from ...errors import InputError
from ...files import atomic_path

PREFIX = "timm://"


def detectron2_name(name: str) -> str:
    name = re.sub(r"^(conv1|bn1)", r"stem.\1", name)
    name = re.sub(r"^layer(\d)", lambda found: f"res{int(found[1]) + 1}", name)
    name = re.sub(r"bn(\d)", r"conv\1.norm", name)
    return name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")


class TimmHandler(PathHandler):
    def _get_supported_prefixes(self) -> list[str]:
        return [PREFIX]

    def _get_local_path(self, path: str, **kwargs: Any) -> str:
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        name = path.removeprefix(PREFIX)
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{path}: not the name of a timm model, such as resnet50.tv_in1k")
        converted = Path(torch.hub.get_dir()) / "stdnet_d2" / f"{name}.pth"
        if not converted.is_file():
            try:
                original = hf_hub_download(f"timm/{name}", "model.safetensors")
            except Exception as error:  # the hub's and its HTTP client's share no other base
                raise InputError(f"{path}: cannot download it: {error}") from error
            weights = {
                detectron2_name(key): value
                for key, value in load_file(original).items()
                if not key.startswith("fc.") and not key.endswith("num_batches_tracked")
            }
            with atomic_path(converted) as scratch:
                torch.save({"model": weights, "matching_heuristics": True}, scratch)
        return str(converted)


PathManager.register_handler(TimmHandler())
