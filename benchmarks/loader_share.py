"""The share of a fine-tuning step that waits for its loader, on the train part of each wild set."""

import argparse
import tempfile
import time
from pathlib import Path

from detectron2.utils.events import EventStorage
from footage import DATASETS
from tabulate import tabulate

from stdnet_d2.data.selection import load_with_frames
from stdnet_d2.engine.fine_tuning.recipe import configs_for
from stdnet_d2.engine.object_sizes import shrink_for_large_objects
from stdnet_d2.engine.trainer import Trainer
from stdnet_d2.host import prepare_process


def measure(folder: Path, model: str, steps: int, output: str) -> tuple[float, float, float]:
    """The seconds until the first step has its batch, and then a step's ms and its waiting in %."""
    _, cfg = configs_for(model, ["OUTPUT_DIR", output, "MODEL.DEVICE", "cpu"], None)
    cfg.DATASETS.TRAIN = (str(folder),)
    dataset = load_with_frames(str(folder))
    shrink_for_large_objects(cfg, dataset)
    trainer = Trainer(cfg, dataset)
    with EventStorage() as storage:
        trainer.run_step()
        start = time.perf_counter()
        for _ in range(steps):
            trainer.run_step()
        seconds = time.perf_counter() - start
    first, *waits = (wait for wait, _ in storage.history("data_time").values())
    return first, 1000 * seconds / steps, 100 * sum(waits) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="stdnet_st_lite")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--sets", default="*", help="a pattern of the sets' names")
    args = parser.parse_args()
    prepare_process()
    rows = []
    for folder in sorted(DATASETS.glob(f"wild/{args.sets}/train")):
        with tempfile.TemporaryDirectory() as output:
            rows.append([folder.parent.name, *measure(folder, args.model, args.steps, output)])
    header = ["Set", "Seconds before the first step", "ms a step", "Waiting, %"]
    print(tabulate(rows, header, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
