"""`stdnet-d2 train`, which is also `train_net.py`."""

from argparse import REMAINDER, ArgumentParser, Namespace

from ..errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config-file", metavar="FILE", help="a YAML file, or one of ours: stdnet_st_lite.yaml")
    add("--eval-only", action="store_true", help="score MODEL.WEIGHTS on DATASETS.TEST")
    add("--resume", action="store_true", help="continue from the last checkpoint in OUTPUT_DIR")
    add("--num-gpus", type=int, default=1, help="GPUs on each machine")
    add("--num-machines", type=int, default=1)
    add("--machine-rank", type=int, default=0)
    add("--dist-url", default="auto", help="tcp://HOST:PORT of machine 0")
    add("opts", nargs=REMAINDER, metavar="KEY VALUE", help="settings that override the config")


def run(args: Namespace) -> None:
    import torch
    from detectron2.engine import launch

    from ..engine.run import run as run_process

    if args.num_gpus > max(torch.cuda.device_count(), 1):
        raise InputError(
            f"--num-gpus {args.num_gpus}: this machine has {torch.cuda.device_count()}"
        )
    launch(run_process, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url, (args,))
