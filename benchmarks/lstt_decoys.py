"""lstt_lite against its single-frame base, on generated clips that one frame cannot solve.

Two thirds of what looks like an object is a decoy that lasts one frame.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stdnet_d2.data.synthetic import generate_dataset


def train(root: Path, name: str, config: str, iterations: int, *settings: object) -> None:
    settings += ("DATASETS.TRAIN", root / "train", "DATASETS.TEST", root / "val", "SEED", 0)
    settings += (
        "SOLVER.MAX_ITER",
        iterations,
        "SOLVER.IMS_PER_BATCH",
        8,
        "OUTPUT_DIR",
        root / name,
    )
    settings += ("MODEL.LSTT.TRAIN_QUERIES", 20, "MODEL.LSTT.REFERENCE_QUERIES", 100)
    command = [
        "stdnet_d2",
        "train",
        "--config-file",
        config,
        "TEST.CLASS_AGNOSTIC",
        True,
        *settings,
    ]
    start = time.monotonic()
    subprocess.run(
        [sys.executable, "-m", *map(str, command)], check=True, stdout=subprocess.DEVNULL
    )
    scores = json.loads((root / name / "inference/scores.json").read_text())["bbox"]
    seconds = time.monotonic() - start
    cells = name, iterations, f"{seconds:.0f}", f"{scores['APxs']:.1f}", f"{scores['AP50xs']:.1f}"
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        generate_dataset(root / "train", clips=20, frames=40, seed=0, decoys=True)
        generate_dataset(root / "val", clips=4, frames=60, seed=1, decoys=True)
        print("| Run | Iterations | Seconds | APxs | AP50xs |\n|---|---|---|---|---|")
        train(root, "first stage", "lstt_lite_images.yaml", 800)
        start = "MODEL.WEIGHTS", root / "first stage/model_final.pth"
        train(root, "then video", "lstt_lite.yaml", 1000, *start)
        train(root, "then single frames", "lstt_lite_images.yaml", 2600, *start)


if __name__ == "__main__":
    main()
