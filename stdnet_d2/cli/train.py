"""`stdnet-d2 train`, which is also `train_net.py`."""

from argparse import REMAINDER, ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from ..errors import InputError
from . import run_command

if TYPE_CHECKING:
    from ..config.keys import AddConfig
    from ..engine.trainer import Trainer


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config-file", metavar="FILE", help="a YAML file, or one of ours: stdnet_st_lite.yaml")
    add("--eval-only", action="store_true", help="score MODEL.WEIGHTS on DATASETS.TEST")
    add("--resume", action="store_true", help="continue from the last checkpoint in OUTPUT_DIR")
    add("--num-gpus", type=int, default=1, help="GPUs on each machine")
    add("--num-machines", type=int, default=1, help="machines that train together")
    add("--machine-rank", type=int, default=0, help="this machine's number, from 0")
    add("--dist-url", default="auto", help="tcp://HOST:PORT of machine 0")
    add("opts", nargs=REMAINDER, metavar="KEY VALUE", help="settings that override the config")


def train_main(
    trainer_class: type["Trainer"] | None = None, add_config: "AddConfig" = None
) -> None:
    """The whole command, for a script with its own Trainer subclass or its own config keys."""
    parser = ArgumentParser(description="Train a model, or score one with --eval-only.")
    add_arguments(parser)
    run_command(parser.prog, partial(run, parser.parse_args(), trainer_class, add_config))


def run(
    args: Namespace, trainer_class: type["Trainer"] | None = None, add_config: "AddConfig" = None
) -> None:
    import torch

    from ..engine.processes import launch_processes, under_torchrun
    from ..engine.run import run as run_one

    run_process = partial(run_one, trainer_class=trainer_class, add_config=add_config)
    if args.num_gpus < 1 or not 0 <= args.machine_rank < args.num_machines:
        raise InputError("--num-gpus is at least 1, and --machine-rank is below --num-machines")
    if args.num_gpus * args.num_machines == 1:
        run_process(args)
        return
    if under_torchrun():
        raise InputError("torchrun has started the processes: drop --num-gpus and --num-machines")
    if args.num_machines > 1 and args.dist_url == "auto":
        raise InputError("several machines need --dist-url tcp://HOST:PORT of machine 0")
    if args.num_gpus > torch.cuda.device_count():
        raise InputError(
            f"--num-gpus {args.num_gpus}: this machine has {torch.cuda.device_count()}. "
            "For several processes on CPUs, use torchrun"
        )
    launch_processes(run_process, args)
