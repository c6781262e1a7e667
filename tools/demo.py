"""`make demo`: the shipped model on generated clips, before and after a minute of fine-tuning."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from stdnet_d2.data.synthetic import generate_dataset

DEMO = Path("output/demo")


def run(command: str) -> None:
    print(f"\n$ stdnet-d2 {command}", flush=True)
    if status := subprocess.run([sys.executable, "-m", "stdnet_d2", *command.split()]).returncode:
        sys.exit(status)


def main() -> None:
    for part in ("train", "val", "run", "shipped", "tuned", "tracks"):
        shutil.rmtree(DEMO / part, ignore_errors=True)
    print(f"Generating clips in {DEMO}", flush=True)
    generate_dataset(DEMO / "train", clips=20, frames=40, seed=0)
    generate_dataset(DEMO / "val", clips=4, frames=120, seed=1)

    run(f"train --data {DEMO}/train --minutes 1 --output {DEMO}/run")
    scores = {}
    for name, model in ("shipped", "stdnet_st_lite"), ("tuned", DEMO / "run/model_final.onnx"):
        results = DEMO / name
        run(f"detect {DEMO}/val --model {model} --output {results} --render")
        run(f"evaluate {DEMO}/val {results} --class-agnostic --json {results}.json")
        scores[name] = json.loads(results.with_suffix(".json").read_text())
    run(f"tracks {DEMO}/tuned --videos {DEMO}/val --report {DEMO}/tracks")

    print("\nOn generated clips that neither model has seen:")
    for name, own in scores.items():
        print(f"  {name:8}", *(f"{key} {own[key]:.1f}  " for key in ("APc", "APxs", "HOTA")))
    print(f"Annotated video: {DEMO}/tuned/clip01.mp4\nIts tracks: {DEMO}/tracks/index.html")


if __name__ == "__main__":
    main()
