"""What to type here in place of YOLO's commands and flags."""

import os
from collections.abc import Sequence

_COMMANDS = {"predict": "detect", "track": "detect", "val": "evaluate"}
_NO_RESIZING = "frames are never shrunk to a fixed size"
_FLAGS = {
    "detect": {
        ("conf", "conf-thres"): "use --score-threshold X",
        ("imgsz", "img", "img-size"): f"{_NO_RESIZING}; --scale X resizes them by a factor",
        ("source",): "name the input after the command: stdnet-d2 detect flight.mp4",
        ("weights",): "use --model FILE",
        ("save", "show", "view-img"): "use --render, which writes a video with the tracks drawn",
        ("save-txt", "save-conf"): "results are always saved; --format yolo gives YOLO's rows",
        ("project", "name"): "use --output DIR",
        ("tracker", "persist"): "tracking is built in; --no-link turns it off",
        ("stream",): "use --live, which links from past frames alone",
        ("half", "int8"): "the fastest precision is chosen for you; see --runtime and --device",
        ("iou", "iou-thres", "max-det"): "change a model's settings with --set KEY VALUE",
        ("vid-stride",): "every frame is read, because the models find objects by their motion",
    },
    "train": {
        ("epochs", "time"): "use --minutes N, or the setting SOLVER.MAX_ITER N",
        ("imgsz", "img", "img-size"): f"{_NO_RESIZING}; training takes crops of them",
        ("batch", "batch-size"): "use the setting SOLVER.IMS_PER_BATCH N",
        ("lr0",): "use the setting SOLVER.BASE_LR X",
        ("workers",): "use the setting DATALOADER.NUM_WORKERS N",
        ("model", "weights", "pretrained"): "use --from MODEL",
        ("project", "name"): "use --output DIR",
        ("conf",): "training needs no score threshold; for a config, use --config-file FILE",
    },
    "evaluate": {
        ("data",): "name the dataset first: stdnet-d2 evaluate DATASET RESULTS",
        ("model", "weights"): "this scores saved results; first run stdnet-d2 detect --model FILE",
        ("conf", "iou", "imgsz"): "all boxes are scored, by the rules of --protocol",
    },
    "export": {
        ("format", "include"): "the format is always ONNX: --output FILE.onnx",
        ("imgsz", "dynamic"): "the exported model takes frames of any size",
        ("weights",): "use --model FILE",
    },
}
_OURS_TOO = ("data", "model", "device", "format")  # flags that YOLO writes as key=value


def advice_for(argv: Sequence[str]) -> str | None:
    """The answer to the first such habit in a command line, written as --flag or as key=value."""
    command, *arguments = argv or [""]
    if command in _COMMANDS:
        return f"there is no command {command}; use stdnet-d2 {_COMMANDS[command]}"
    for argument in arguments:
        key, assigned, _ = argument.partition("=")
        if not (assigned or key.startswith("--")) or os.path.exists(argument):
            continue
        for flags, advice in _FLAGS.get(command, {}).items():
            if key.removeprefix("--").replace("_", "-") in flags:
                return f"{command} has no {key}: {advice}"
        if key in _OURS_TOO:
            return f"write --{key} VALUE in place of {key}=VALUE"
    return None
