"""`stdnet-d2 evaluate`: score saved results against a dataset's labels."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

from ..data import load_dataset, read_results
from ..data.label_fit import checked
from ..evaluation import PROTOCOLS, format_scores
from ..evaluation.doubts import find_doubts, require_same_footage
from ..evaluation.matching import class_matchers
from ..evaluation.pooling import pool_videos
from ..evaluation.scores import summarize
from ..evaluation.tracking import tracking_scores
from ..files import atomic_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", help="a registered name, or a path in a known layout")
    parser.add_argument("results", type=Path, help="a results file, or a folder with one a video")
    parser.add_argument(
        "--protocol", choices=PROTOCOLS, default="coco", help="the scoring rules (default: coco)"
    )
    parser.add_argument("--class-agnostic", action="store_true", help="treat all classes as one")
    parser.add_argument(
        "--subset", action="store_true", help="score only the videos that have results"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the scores as JSON")
    parser.add_argument(
        "--report", type=Path, metavar="DIR", help="write DIR/index.html: curves, tables and crops"
    )


def run(args: argparse.Namespace) -> None:
    whole = dataset = load_dataset(args.dataset)
    detections = read_results(args.results, dataset)
    # Results that share no name with the dataset are left to fail with the full list of names.
    if args.subset and (videos := tuple(v for v in whole.videos if v.name in detections)):
        dataset = replace(whole, videos=videos)

    dataset = checked(dataset)
    require_same_footage(dataset, detections)
    pool = pool_videos(dataset, detections, args.protocol, args.class_agnostic)
    del detections  # the pool holds a copy, and results can run to gigabytes
    matchers = class_matchers(pool)
    scores = summarize(matchers) | tracking_scores(pool)
    name = args.results.resolve().name
    print(f"Scored {len(dataset.videos)} of the {len(whole.videos)} videos of {dataset.name}")
    print(format_scores({name: scores}, args.protocol))
    for doubt in find_doubts(pool, scores):
        print(f"Warning: {doubt}", file=sys.stderr)

    if args.json:
        rules = {"protocol": args.protocol, "class_agnostic": pool.class_plan.merge}
        _write(args.json, json.dumps({**rules, **scores}, indent=2) + "\n")
    if args.report:
        from ..reports.errors import render_report  # with OpenCV, which scores do not need

        page = render_report(
            pool, matchers, scores, f"{name} on {Path(dataset.name).name or dataset.name}"
        )
        _write(args.report / "index.html", page)


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")
    print(f"Wrote {path}")
