"""`stdnet-d2 link`: rescore any detector's saved results along tubelets, with no model."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ..data import RESULT_FORMATS, Video, load_dataset, read_results, write_results
from ..data.results import RESULT_SUFFIXES
from ..errors import InputError
from .outputs import OutputFolder

# Each method's κ: None takes a tubelet's mean score always (Eq. 3), a number applies Eq. 6.
_METHODS = {"iou": 0.02, "iou-mean": None}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, help="a results file, or a folder with one a video")
    add("--output", type=Path, required=True, metavar="DIR")
    add(
        "--method",
        choices=_METHODS,
        default="iou",
        help="iou: the paper's linking with confidence variability (default); iou-mean: without",
    )
    add("--length", type=int, default=4, help="frames in a tubelet (default: %(default)s)")
    add("--class-agnostic", action="store_true", help="let a tubelet hold different classes")
    add("--format", choices=RESULT_FORMATS, default="mot", help="(default: %(default)s)")
    add(
        "--dataset",
        help="supplies image ids, frame sizes and class names for formats that need them",
    )


def run(args: Namespace) -> None:
    from ..linking import TubeletLinker
    from ..linking.saved import link_table

    if args.length < 1:
        raise InputError("--length must be at least 1")
    source = args.results if args.results.is_dir() else args.results.parent
    if args.output.resolve() == source.resolve():
        raise InputError(f"{args.output}: holds the results, which would be overwritten")
    dataset = load_dataset(args.dataset) if args.dataset else None
    results = read_results(args.results, dataset)
    for name, table in results.items():
        if len(table) and not 0 <= table.score.min() <= table.score.max() <= 1:
            raise InputError(
                f"{args.results}: {name} has scores from {table.score.min():g} to "
                f"{table.score.max():g}; linking adds them to an IoU, so scale them to 0..1"
            )
    output = OutputFolder(args.output)
    output.require_free(name + RESULT_SUFFIXES[args.format] for name in results)
    known = {video.name: video for video in dataset.videos} if dataset else {}
    count = 1 + max(table.class_id.max(initial=0) for table in results.values())
    names, category_ids = (dataset.classes, dataset.category_ids) if dataset else ((), None)
    classes = [*names, *(str(number + 1) for number in range(len(names), count))]
    linker = TubeletLinker(
        args.length, steady_deviation=_METHODS[args.method], per_class=not args.class_agnostic
    )
    for name, table in results.items():
        video = replace(known.get(name, Video(name, table)), labels=link_table(table, linker))
        output.record(write_results(args.output, video, classes, args.format, category_ids))
    boxes = sum(map(len, results.values()))
    print(f"Linked {boxes} boxes of {len(results)} videos -> {args.output}")
