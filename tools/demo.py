"""`make demo`: generate clips, train on them, score the model and render a video."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from stdnet_d2.data.synthetic import generate_dataset

DEMO = Path("output/demo")  # configs/quick_schedules/demo.yaml reads and writes here


def run(*arguments: str | Path) -> None:
    print("\n$ python", *arguments, flush=True)
    if status := subprocess.run([sys.executable, *arguments]).returncode:
        sys.exit(status)


def main() -> None:
    for part in ("train", "val", "run", "detections"):
        shutil.rmtree(DEMO / part, ignore_errors=True)
    print(f"Generating clips in {DEMO}", flush=True)
    generate_dataset(DEMO / "train", clips=20, frames=40, seed=0)
    generate_dataset(DEMO / "val", clips=4, frames=120, seed=1)

    run("train_net.py", "--config-file", "configs/quick_schedules/demo.yaml")
    model, video = DEMO / "run/model_final.pth", DEMO / "val/videos/clip01.mp4"
    run(
        "-m",
        "stdnet_d2",
        "detect",
        video,
        "--model",
        model,
        "--output",
        DEMO / "detections",
        "--render",
    )

    scores = json.loads((DEMO / "run/inference/scores.json").read_text())
    print("\nOn generated clips that the model has not seen:")
    for label, task in (("without linking", "bbox_unlinked"), ("with linking", "bbox")):
        print(
            f"  {label:16} AP_xs {scores[task]['APxs']:.1f}   AP50_xs {scores[task]['AP50xs']:.1f}"
        )
    print(f"Annotated video: {DEMO / 'detections' / video.name}")


if __name__ == "__main__":
    main()
