"""`stdnet-d2 link`: link any detector's saved results over time, with no model."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from os.path import relpath
from pathlib import Path

import numpy as np

from ..data import RESULT_FORMATS, Video, load_dataset, read_results, write_results
from ..data.results import RESULT_SUFFIXES
from ..data.results.reading import SavedResults
from ..errors import InputError
from ..inference.sinks.folder import claim
from ..linking import TubeletLinker
from ..linking.saved import USUAL_FPS, link_table, track_table
from ..linking.threshold import own_threshold
from ..structures import BoxTable, Results

_LENGTH = 4  # τ
# Each tubelet method's κ: None takes the mean score always (Eq. 3), a number applies Eq. 6.
_TUBELET_METHODS = {"iou": 0.02, "iou-mean": None}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, help="a results file, or a folder with one a video")
    add("--output", type=Path, required=True, metavar="DIR")
    add("--live", action="store_true", help="link from past frames alone")
    add("--fps", type=float, help=f"frames a second (default: as saved, else {USUAL_FPS:g})")
    add(
        "--threshold",
        type=float,
        help="the score from which boxes are believed (default: as saved, or read from them)",
    )
    add(
        "--method",
        choices=("tracks", *_TUBELET_METHODS),
        help="tracks: follow motion, fill gaps, smooth boxes and give ids (default); "
        "iou: only rescore, along the paper's tubelets with confidence variability; "
        "iou-mean: the same without it",
    )
    add("--length", type=int, help=f"frames in a tubelet (default: {_LENGTH}); implies iou")
    add(
        "--class-agnostic",
        action="store_true",
        help="let tubelets link boxes of different classes, as tracks always do",
    )
    add("--format", choices=RESULT_FORMATS, default="mot", help="(default: %(default)s)")
    add(
        "--dataset",
        help="supplies frame sizes, which bound the tracks, and the image ids and class names "
        "that some formats need",
    )


def run(args: Namespace) -> None:
    method = _checked_method(args)
    source = args.results if args.results.is_dir() else args.results.parent
    if args.output.resolve() == source.resolve():
        raise InputError(f"{args.output}: holds the results, which would be overwritten")
    dataset = load_dataset(args.dataset) if args.dataset else None
    results = read_results(args.results, dataset)
    _require_probabilities(args.results, results)
    link = _tracker(args, results) if method == "tracks" else _tubelets(args, method)

    known = {video.name: video for video in dataset.videos} if dataset else {}
    count = 1 + max(table.class_id.max(initial=0) for table in results.values())
    names = results.classes or (dataset.classes if dataset else ())
    classes = [*names, *(str(number + 1) for number in range(len(names), count))]
    category_ids = dataset.category_ids if dataset else None
    origin, suffix = relpath(source.resolve(), args.output.resolve()), RESULT_SUFFIXES[args.format]
    tracks = 0
    for name, table in results.items():
        video = known.get(name, Video(name, table, stated_size=results.sizes.get(name)))
        fps = args.fps or results.fps.get(name)
        with claim(args.output, [name], origin, [suffix]) as outputs:
            video = replace(video, labels=link(replace(video, labels=table), fps or USUAL_FPS))
            write_results(
                *(outputs.workspace, video, classes, args.format, category_ids),
                fps=fps,
                linked=method == "tracks",
                note=results.notes.get(name),
            )
            outputs.publish()
        tracks += video.labels.track.max(initial=0)
    made = f" into {tracks} tracks" if method == "tracks" else ""
    boxes = sum(map(len, results.values()))
    print(f"Linked {boxes} boxes of {len(results)} videos{made} -> {args.output}")
    if made and any((results[name].track >= 0).any() for name in results.thresholds):
        print(
            "These results were linked already, which changed their scores, so tracks may be "
            "lost. For the detector's own boxes, run detect with --no-link.",
            file=sys.stderr,
        )
    if made and boxes and not tracks:
        print("No track was confirmed. For weak scores, lower --threshold.", file=sys.stderr)


def _checked_method(args: Namespace) -> str:
    method = args.method or ("tracks" if args.length is None else "iou")
    if method == "tracks" and args.length is not None:
        raise InputError("--length is for the methods iou and iou-mean; a track has no set length")
    if method != "tracks" and args.threshold is not None:
        raise InputError("--threshold is for the method tracks; tubelets take every box")
    if args.length is not None and args.length < 1:
        raise InputError("--length must be at least 1")
    if args.fps is not None and not 0 < args.fps < np.inf:
        raise InputError("--fps must be above 0")
    if args.threshold is not None and not 0 < args.threshold <= 1:
        raise InputError("--threshold must be above 0, and at most 1")
    return method


def _require_probabilities(path: Path, results: Results) -> None:
    for name, table in results.items():
        if len(table) and not 0 <= table.score.min() <= table.score.max() <= 1:
            raise InputError(
                f"{path}: {name} has scores from {table.score.min():g} to {table.score.max():g}; "
                "linking takes them for probabilities, so scale them to 0..1"
            )


def _tracker(args: Namespace, results: SavedResults) -> Callable[[Video, float], BoxTable]:
    guessed = None if args.live else own_threshold(results.values())

    def link(video: Video, fps: float) -> BoxTable:
        threshold = args.threshold or results.thresholds.get(video.name, guessed)
        resized = results.notes[video.name].resized if video.name in results.notes else ()
        tracked = track_table(video.labels, fps, args.live, threshold, video.size, resized)
        if not video.image_ids:
            return tracked
        # A gap may be frames that the dataset does not have.
        return tracked[
            np.isin(tracked.frame, np.union1d(list(video.image_ids), video.labels.frame))
        ]

    return link


def _tubelets(args: Namespace, method: str) -> Callable[[Video, float], BoxTable]:
    linker = TubeletLinker(
        args.length or _LENGTH,
        steady_deviation=_TUBELET_METHODS[method],
        per_class=not args.class_agnostic,
    )
    return lambda video, _: link_table(video.labels, linker)
