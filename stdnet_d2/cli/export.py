"""`stdnet-d2 export`: write a lite model as one ONNX file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import InputError
from ..files import atomic_path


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
    from ..engine.export.graph import to_onnx
    from ..engine.predictor import load_detector, resolve_config

    cfg = resolve_config(args.model)
    graph = to_onnx(load_detector(cfg), cfg)
    with atomic_path(args.output) as scratch:
        scratch.write_bytes(graph)
    print(f"Wrote {args.output}: {len(graph) / 1e6:.1f} MB")
