import multiprocessing
import socket
import textwrap
from typing import NamedTuple

import pytest

from stdnet_d2.cli import main
from stdnet_d2.data.synthetic import generate_dataset

_PROCESS = """
import os, signal, sys, torch
from stdnet_d2.cli import main
from stdnet_d2.engine.trainer import Trainer

os.environ.update(environment)
torch.set_num_threads(1)
rank = int(os.environ.get("RANK", 0))
for descriptor in 1, 2:
    os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)

def before(owner, name, action):
    original = getattr(owner, name)
    setattr(owner, name, lambda *a, **k: (action(*a), original(*a, **k))[1])

def send(number):
    os.kill(os.getpid(), number)

exec(fault)
main(arguments)
"""


class Ended(NamedTuple):
    status: int
    output: str


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Datasets of a few small frames: `train`, and to score on, `three` videos and `one`."""
    root = tmp_path_factory.mktemp("tiny")
    for seed, (name, clips) in enumerate({"train": 2, "three": 3, "one": 1}.items()):
        generate_dataset(root / name, clips=clips, frames=4, seed=seed, size=(128, 96))
    return root


@pytest.fixture
def command(tiny, tmp_path):
    """The arguments for four steps of training into tmp_path/run, saving after every second."""

    def arguments(*settings, flags=(), config="stdnet_st_lite.yaml"):
        defaults = {
            "DATASETS.TRAIN": tiny / "train",
            "INPUT.TRAIN_CROP_SIZE": 64,
            "OUTPUT_DIR": tmp_path / "run",
            "SEED": 0,
            "SOLVER.CHECKPOINT_PERIOD": 2,
            "SOLVER.IMS_PER_BATCH": 2,
            "SOLVER.MAX_ITER": 4,
        }
        source = ["--config-file", config] if config else []
        pairs = [part for pair in defaults.items() for part in pair]
        return ["train", *source, *flags, *map(str, [*pairs, *settings])]

    return arguments


@pytest.fixture
def run(command):
    return lambda *settings, **options: main(command(*settings, **options))


@pytest.fixture
def in_processes(tmp_path):
    """Run a command in `count` processes, placed as torchrun would, after the code in `fault`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["stdnet_d2.engine.run", "torch._dynamo"])  # seconds each time

    def start(arguments, fault="", count=1):
        with socket.create_server(("127.0.0.1", 0)) as free:
            meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free.getsockname()[1]}
        outputs, processes = [tmp_path / f"output{rank}.txt" for rank in range(count)], []
        for rank, output in enumerate(outputs):
            output.write_text("")
            place = {**meeting, "RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": count}
            scope = {
                "arguments": arguments,
                "environment": {name: str(value) for name, value in place.items()},
                "fault": textwrap.dedent(fault),
                "output": output,
            }
            processes.append(context.Process(target=exec, args=(_PROCESS, scope)))
            processes[-1].start()
        for process in processes:
            process.join(120)
            process.kill()
        return [Ended(p.exitcode, o.read_text()) for p, o in zip(processes, outputs, strict=True)]

    return start
