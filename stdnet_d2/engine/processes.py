"""Several processes: starting them, and having them stop as one."""

import logging
import multiprocessing
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import cv2
import torch
import torch.distributed as dist
from detectron2.config import CfgNode
from detectron2.engine import launch
from detectron2.utils import comm
from detectron2.utils.env import seed_all_rng
from torch.multiprocessing import ProcessExitedException

from ..errors import InputError
from ..host import prepare_process
from ..signals import Interrupted, StopRequest, handling_signals
from ..threads import usable_cores

Run = Callable[[Namespace], Any]
_stop_request: ContextVar[StopRequest | None] = ContextVar("stop_request", default=None)


def launch_processes(run: Run, args: Namespace) -> None:
    """Detectron2's launcher, passing on signals and reporting a user's faults in one line."""

    def pass_on(signal_number: int) -> None:
        for child in multiprocessing.active_children():
            if child.pid:
                os.kill(child.pid, signal_number)

    # It would warn of each process that it ends after the first one has stopped.
    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
    placement = args.num_gpus, args.num_machines, args.machine_rank, args.dist_url
    try:
        with handling_signals(pass_on):
            launch(_launched, *placement, args=(run, args))
    except ProcessExitedException as error:
        sys.exit(error.exit_code if error.exit_code > 0 else str(error))


def _launched(run: Run, args: Namespace) -> None:
    prepare_process()
    try:
        run(args)
    except (InputError, OSError) as error:
        sys.exit(f"stdnet-d2 train: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        dist.destroy_process_group()


def under_torchrun() -> bool:
    return "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


@contextmanager
def torchrun_group(device: str) -> Iterator[None]:
    """Join the other processes, if torchrun started this one."""
    if dist.is_initialized() or not under_torchrun():
        yield
        return
    on_gpu, local_rank = device.startswith("cuda"), int(os.environ["LOCAL_RANK"])
    if on_gpu:
        if local_rank >= torch.cuda.device_count():
            raise InputError(f"more processes than this machine's {torch.cuda.device_count()} GPUs")
        torch.cuda.set_device(local_rank)
    dist.init_process_group("nccl" if on_gpu else "gloo")
    try:
        yield
    finally:
        dist.destroy_process_group()


@contextmanager
def failing_together() -> Iterator[None]:
    """Raise in every process what the block raises in any, so that none waits for one that left.

    Blocks may nest. A process that fails then meets the others at whichever block they end next.
    """
    fault = None
    try:
        yield
    except (InputError, OSError, FloatingPointError, Interrupted) as error:
        if hasattr(error, "shared"):
            raise
        fault = error
    if largest_in_any_process(fault is not None):
        faults = [each for each in comm.all_gather(fault) if each is not None]
        first = min(faults, key=lambda each: isinstance(each, Interrupted))  # errors count more
        first.shared = True
        raise first


def largest_in_any_process(value: float) -> float:
    if comm.get_world_size() == 1:
        return value
    shared = torch.tensor(value, dtype=torch.float64)
    dist.all_reduce(shared, dist.ReduceOp.MAX, comm._get_global_gloo_group())  # waits for no GPU
    return shared.item()


@contextmanager
def listening_for_stop() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM until `raise_if_stopped`."""
    request = StopRequest("Stopping after this step. Ctrl-C again stops without saving.")
    token = _stop_request.set(request)
    try:
        with request.listening():
            yield
    finally:
        _stop_request.reset(token)


def raise_if_stopped() -> None:
    if request := _stop_request.get():
        request.raise_if_made()


def seed_process(cfg: CfgNode, steps_done: int = 0) -> None:
    """No two processes, nor a run and its resumption, draw the same samples."""
    offset = steps_done * comm.get_world_size() + comm.get_rank()
    seed_all_rng(None if cfg.SEED < 0 else cfg.SEED + offset)


def follow_cpu_quota() -> None:
    """PyTorch and OpenCV count the machine's cores, of which a container may get only a few."""
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    cv2.setNumThreads(min(cv2.getNumThreads(), usable_cores()))
