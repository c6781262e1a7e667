"""`stdnet-d2 link`: link any detector's saved results over time, with no model."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from os.path import relpath
from pathlib import Path

import numpy as np

from ..data import RESULT_FORMATS, Video, load_dataset, read_results, write_results
from ..data.results import RESULT_SUFFIXES
from ..errors import InputError
from .outputs import OutputFolder

_LENGTH = 4  # τ
# Each tubelet method's κ: None takes the mean score always (Eq. 3), a number applies Eq. 6.
_TUBELET_METHODS = {"iou": 0.02, "iou-mean": None}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, help="a results file, or a folder with one a video")
    add("--output", type=Path, required=True, metavar="DIR")
    add(
        "--method",
        choices=("tracks", *_TUBELET_METHODS),
        help="tracks: follow motion, bridge gaps, smooth boxes and give ids (default); "
        "iou: only rescore, along the paper's tubelets with confidence variability; "
        "iou-mean: the same without it",
    )
    add("--length", type=int, help=f"frames in a tubelet (default: {_LENGTH}); implies iou")
    add(
        "--class-agnostic",
        action="store_true",
        help="link boxes of different classes too; a track's class is then their vote",
    )
    add("--format", choices=RESULT_FORMATS, default="mot", help="(default: %(default)s)")
    add(
        "--dataset",
        help="supplies frame sizes, which bound the tracks, and the image ids and class names "
        "that some formats need",
    )


def run(args: Namespace) -> None:
    link = _chosen_linker(args)
    source = args.results if args.results.is_dir() else args.results.parent
    if args.output.resolve() == source.resolve():
        raise InputError(f"{args.output}: holds the results, which would be overwritten")
    dataset = load_dataset(args.dataset) if args.dataset else None
    results = read_results(args.results, dataset)
    for name, table in results.items():
        if len(table) and not 0 <= table.score.min() <= table.score.max() <= 1:
            raise InputError(
                f"{args.results}: {name} has scores from {table.score.min():g} to "
                f"{table.score.max():g}; linking takes them for probabilities, "
                "so scale them to 0..1"
            )
    output = OutputFolder(args.output)
    suffix, origin = RESULT_SUFFIXES[args.format], relpath(source.resolve(), args.output.resolve())
    output.require_free((name + suffix for name in results), origin)
    known = {video.name: video for video in dataset.videos} if dataset else {}
    count = 1 + max(table.class_id.max(initial=0) for table in results.values())
    names, category_ids = (dataset.classes, dataset.category_ids) if dataset else ((), None)
    classes = [*names, *(str(number + 1) for number in range(len(names), count))]
    for name, table in results.items():
        video = link(replace(known.get(name, Video(name, table)), labels=table))
        with output.recording(args.output / (name + suffix), origin):
            write_results(args.output, video, classes, args.format, category_ids)
    boxes = sum(map(len, results.values()))
    print(f"Linked {boxes} boxes of {len(results)} videos -> {args.output}")


def _chosen_linker(args: Namespace) -> Callable[[Video], Video]:
    from ..linking import TrackLinker, TubeletLinker
    from ..linking.saved import link_table, track_table

    method = args.method or ("tracks" if args.length is None else "iou")
    length, per_class = _LENGTH if args.length is None else args.length, not args.class_agnostic
    if method == "tracks" and args.length is not None:
        raise InputError("--length is for the methods iou and iou-mean; a track has no set length")
    if length < 1:
        raise InputError("--length must be at least 1")

    def along_tubelets(video: Video) -> Video:
        linker = TubeletLinker(
            length, steady_deviation=_TUBELET_METHODS[method], per_class=per_class
        )
        return replace(video, labels=link_table(video.labels, linker))

    def along_tracks(video: Video) -> Video:
        tracked = track_table(video.labels, TrackLinker(per_class), video.size)
        if video.image_ids:  # a gap may be frames that the dataset does not have
            frames = np.union1d(list(video.image_ids), video.labels.frame)
            tracked = tracked[np.isin(tracked.frame, frames)]
        return replace(video, labels=tracked)

    return along_tracks if method == "tracks" else along_tubelets
