"""`stdnet-d2 export`: write a lite model as one ONNX file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--model",
        default="stdnet_st_lite",
        help="a zoo name or a checkpoint (default: %(default)s)",
    )
    add("--output", type=Path, required=True, metavar="FILE.onnx")


def run(args: Namespace) -> None:
    if args.output.suffix.lower() != ".onnx":  # nor can a slip then overwrite the checkpoint
        raise InputError(f"{args.output}: --output must end in .onnx")
    from ..engine.detector import load_detector, resolve_config
    from ..engine.export import write_onnx

    cfg = resolve_config(args.model)
    write_onnx(load_detector(cfg), cfg, args.output)
    print(f"Wrote {args.output}: {args.output.stat().st_size / 1e6:.1f} MB")
