"""The manual's commands and Python examples, run from its text on a few generated frames."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np

from stdnet_d2.cli import main
from stdnet_d2.data.synthetic import generate_dataset

ROOT = Path(__file__).parents[1]
# In the order of a reader: later pages use what earlier ones wrote.
PAGES = "your-footage training detect deployment formats scoring linking tracks lstt lite dense"
PAGES = [f"docs/{name}.md" for name in [*PAGES.split(), "architecture"]]
PAGES = ["README.md", "MODEL_ZOO.md", *PAGES]
SHORT = ["SOLVER.MAX_ITER", "2", "SOLVER.IMS_PER_BATCH", "2"]
NOT_RUNNABLE = r"\[--|--num-gpus|detect 0|://"  # a synopsis, GPUs, a camera, a stream


def test_every_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, split in enumerate(["train", "val"]):
        generate_dataset(Path("my", split), clips=1, frames=4, seed=seed, size=(128, 96))
    shutil.copy("my/val/videos/clip01.mp4", "flight.mp4")
    given = {
        "frames": [np.zeros((48, 64, 3), np.uint8)],
        "video": [(np.array([[5.0, 5, 9, 9]]), np.array([0.9]), np.array([0]))],
    }
    commands = examples = 0
    for page in PAGES:
        for language, block in re.findall(r"```(\w*)\n(.*?)```", (ROOT / page).read_text(), re.S):
            if language == "python":
                exec(compile(block, page, "exec"), dict(given))
                examples += 1
            for line in re.findall(r"^stdnet-d2 (.*)", block, re.M):
                if not re.search(NOT_RUNNABLE, line):
                    words = shlex.split(line, comments=True)
                    if words[0] == "train":
                        words += ["--minutes", "0.02"] if "--data" in words else SHORT
                    main(words)
                    commands += 1
    assert commands >= 15 and examples >= 8
