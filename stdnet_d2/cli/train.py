"""`stdnet-d2 train`, which is also `train_net.py`."""

import math
import time
from argparse import REMAINDER, ArgumentParser, Namespace
from functools import partial
from typing import TYPE_CHECKING

from ..errors import InputError
from ..model_zoo import DEFAULT_MODEL
from . import run_command

if TYPE_CHECKING:
    from ..config.keys import AddConfig
    from ..engine.trainer import Trainer

_MINUTES = 2
_SET_BY_FLAGS = {
    "DATASETS.TRAIN": "--data",
    "DATASETS.TEST": "--val",
    "MODEL.WEIGHTS": "--from",
    "SOLVER.MAX_MINUTES": "--minutes",
}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("fine-tuning on your own footage").add_argument
    add("--data", metavar="DIR", help="labelled footage to learn from")
    add("--val", metavar="DIR", help="labelled footage to score on (default: a part of --data)")
    add("--minutes", type=float, metavar="N", help=f"for the whole command (default: {_MINUTES})")
    add("--from", dest="start", metavar="MODEL", help=f"a zoo name or a .pth ({DEFAULT_MODEL})")
    add = parser.add_argument_group("any run").add_argument
    add("--output", metavar="DIR", help="OUTPUT_DIR (with --data: output/fine_tuned)")
    add("--device", metavar="D", help="MODEL.DEVICE: cpu or cuda (default: cuda, if there is one)")
    add = parser.add_argument_group("training from a config, as in Detectron2").add_argument
    add("--config-file", metavar="FILE", help="a YAML file, or one of ours: stdnet_st_lite.yaml")
    add("--eval-only", action="store_true", help="score MODEL.WEIGHTS on DATASETS.TEST")
    add("--resume", action="store_true", help="continue from the last checkpoint in OUTPUT_DIR")
    add("--num-gpus", type=int, default=1, help="GPUs on each machine")
    add("--num-machines", type=int, default=1, help="machines that train together")
    add("--machine-rank", type=int, default=0, help="this machine's number, from 0")
    add("--dist-url", default="auto", help="tcp://HOST:PORT of machine 0")
    parser.add_argument("opts", nargs=REMAINDER, metavar="KEY VALUE", help="config settings")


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
    flags = {"OUTPUT_DIR": args.output, "MODEL.DEVICE": args.device}
    args.opts[:0] = [part for pair in flags.items() if pair[1] is not None for part in pair]
    if args.data is not None:
        _fine_tune(args, trainer_class, add_config)
    elif (args.val, args.minutes, args.start) != (None, None, None):
        raise InputError("--val, --minutes and --from go with --data")
    else:
        _follow_config(args, trainer_class, add_config)


def _fine_tune(
    args: Namespace, trainer_class: type["Trainer"] | None, add_config: "AddConfig"
) -> None:
    started = time.monotonic()  # importing PyTorch is a part of the minutes
    from ..engine.fine_tuning import Request, fine_tune
    from ..engine.processes import under_torchrun

    several = args.num_gpus * args.num_machines > 1 or under_torchrun()
    if args.config_file or args.eval_only or args.resume or several:
        raise InputError(
            "--data is one new run in one process. For --config-file, --resume, --eval-only or "
            "several GPUs, name the data with DATASETS.TRAIN and DATASETS.TEST"
        )
    if repeated := _SET_BY_FLAGS.keys() & args.opts[::2]:
        raise InputError(f"with --data, use {_SET_BY_FLAGS[min(repeated)]} for {min(repeated)}")
    minutes = _MINUTES if args.minutes is None else args.minutes
    if not 0 < minutes < math.inf:
        raise InputError("--minutes must be above 0")
    start = args.start or DEFAULT_MODEL
    request = Request(args.data, args.val, start, args.opts, 60 * minutes, started)
    fine_tune(request, trainer_class, add_config)


def _follow_config(
    args: Namespace, trainer_class: type["Trainer"] | None, add_config: "AddConfig"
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
