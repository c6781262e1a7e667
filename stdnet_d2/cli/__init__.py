"""The `stdnet-d2` command.

Each command is a module with `add_arguments(parser)` and `run(args)`. They import their heavy
dependencies inside `run`, so that `--help` and the commands without a model start at once.
"""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ..errors import InputError
from ..requirements import require_detectron2

COMMANDS = {
    "train": "train a model, or score one with --eval-only",
    "detect": "find objects in videos",
    "evaluate": "score saved results against a dataset's labels",
    "link": "link any detector's saved results into tracks",
    "inspect": "describe a dataset and find faults in its labels",
    "export": "write a lite model as an ONNX file",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(re.sub(r"://.*", "://...", message))  # an address may hold a password


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show is no fault
    parser = _Parser(prog="stdnet-d2", description="Very small object detection in video.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        command_parser = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            command = import_module(f".{name}", __name__)
            command.add_arguments(command_parser)
    args = parser.parse_args(argv)
    try:
        command.run(args)
    except (InputError, OSError) as error:
        sys.exit(f"stdnet-d2 {args.command}: error: {error}")
    except ModuleNotFoundError as error:
        try:
            require_detectron2()  # it brings torch and more, so any of them may be missed first
        except ModuleNotFoundError as advice:
            sys.exit(f"stdnet-d2 {args.command}: error: {error}: {advice}")
        raise
    except KeyboardInterrupt:
        sys.exit(130)
