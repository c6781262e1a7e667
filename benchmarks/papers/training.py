"""Training one model for a given processor time, which other programs do not use up."""

import json
import shutil
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from stdnet_d2 import cli
from stdnet_d2.engine import clock
from stdnet_d2.engine.checkpoints.checkpointer import stored_config


def flat(settings: dict, prefix: str = "") -> list[str]:
    return [text for key, value in settings.items() for text in (prefix + key, str(value))]


def train(config: str, settings: dict, folder: Path) -> Path:
    """The finished checkpoint. One that is there already is kept."""
    weights = folder / "model_final.pth"
    if not weights.is_file():
        shutil.rmtree(folder, ignore_errors=True)
        settings = settings | {"OUTPUT_DIR": folder, "DATASETS.TEST": "()"}
        # A GPU's time is not the processor's, so there the wall clock stays.
        now = time.process_time if settings["MODEL.DEVICE"] == "cpu" else time.monotonic
        with patch.object(clock, "time", SimpleNamespace(monotonic=now)):
            cli.main(["train", "--config-file", config, *flat(settings)])
    if settings["SOLVER.MAX_MINUTES"] != stored_config(weights).SOLVER.MAX_MINUTES:
        raise SystemExit(f"{folder} was trained for another time: choose another --output")
    return weights


def steps_taken(folder: Path) -> int:
    return json.loads((folder / "metrics.json").read_text().splitlines()[-1])["iteration"] + 1
