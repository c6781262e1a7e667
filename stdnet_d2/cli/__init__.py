"""The `stdnet-d2` command.

Each command is a module with `add_arguments(parser)` and `run(args)`. They import their heavy
dependencies inside `run`, so that `--help` and the commands without a model start at once.
"""

import argparse
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..errors import InputError
from ..host import prepare_process
from ..limits import is_out_of_memory
from ..requirements import require_detectron2
from ..video.addresses import masked
from .yolo_habits import advice_for

# What each command does, and an example of its arguments.
COMMANDS = {
    "detect": ("find and track objects in videos, cameras and streams", "flight.mp4 --render"),
    "tracks": ("list, count and review the tracks in results", "output/detections --report review"),
    "train": ("train a model, or score one with --eval-only", "--data my/train --val my/val"),
    "evaluate": ("score saved results against a dataset's labels", "my/val output/detections"),
    "link": ("link any detector's saved results into tracks", "results --output linked"),
    "inspect": ("describe a dataset and find faults in its labels", "my/train"),
    "export": ("write a lite model as an ONNX file", "--model model_final.pth --output my.onnx"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(re.sub(r"[a-zA-Z]+://.*", lambda address: masked(address[0]), message))


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show is no fault
    parser = _Parser(prog="stdnet-d2", description="Very small object detection in video.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (summary, example) in COMMANDS.items():
        command_parser = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"example:\n  stdnet-d2 {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if argv and argv[0] == name:
            command = import_module(f".{name}", __name__)
            command.add_arguments(command_parser)
    if advice := advice_for(argv):  # before argparse takes --conf for --config-file
        parser.exit(2, f"stdnet-d2: error: {advice}\n")
    args = parser.parse_args(argv)
    run_command(f"stdnet-d2 {args.command}", lambda: command.run(args))


def run_command(name: str, run: Callable[[], object]) -> None:
    """Run as the owner of this process. What the user can act on ends it with one line."""
    prepare_process()
    try:
        run()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting flushes again
        sys.exit(141)
    except (InputError, OSError) as error:
        sys.exit(f"{name}: error: {error}")
    except ModuleNotFoundError:
        try:
            require_detectron2()  # it brings torch and more, so any of them may be missed first
        except ModuleNotFoundError as advice:
            sys.exit(f"{name}: error: {advice}")
        raise
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if is_out_of_memory(error):
            sys.exit(f"{name}: error: out of memory")
        raise
