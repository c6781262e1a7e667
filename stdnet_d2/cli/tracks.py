"""`stdnet-d2 tracks`: list, count and review the tracks in saved results."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import numpy as np

from ..data import read_results
from ..errors import InputError
from ..files import atomic_path
from ..inference.sinks.live import TIMES_SUFFIX
from ..linking.saved import USUAL_FPS
from ..names import unique_names
from ..reports.tracks.clips import Clip, read_wall_times
from ..reports.tracks.exports import as_csv, as_json, as_text
from ..reports.tracks.places import Line, Zone
from ..reports.tracks.survey import Survey
from ..structures import Results
from ..video.frames import FrameSource
from ..video.sources import existing_path, footage_at, places_in
from ..video.video_file import VideoFile


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, help="what detect or link wrote: a file, or a folder of them")
    add("--videos", metavar="DIR", help="the footage, for its times and the report's pictures")
    add("--fps", type=float, help="frames a second (default: as saved, or as the footage has it)")
    add(
        "--line",
        type=_line,
        action="append",
        default=[],
        metavar="X1,Y1,X2,Y2",
        help="count crossings of this line in each direction; may be repeated",
    )
    add(
        "--zone",
        type=_zone,
        action="append",
        default=[],
        metavar="X1,Y1,X2,Y2,...",
        help="measure time in this polygon, or in the rectangle of two corners; may be repeated",
    )
    add("--csv", type=Path, metavar="FILE", help="write a row for each track")
    add("--json", type=Path, metavar="FILE", help="write the rows and the counts")
    add("--report", type=Path, metavar="DIR", help="write DIR/index.html: paths, times and crops")


def run(args: Namespace) -> None:
    if args.fps is not None and not 0 < args.fps < np.inf:
        raise InputError("--fps must be above 0")
    results = read_results(args.results)
    folder = args.results if args.results.is_dir() else args.results.parent
    for path in filter(None, (args.csv, args.json)):
        is_beside = path.resolve().parent == folder.resolve()
        if is_beside and path.stem in results and path.exists():
            raise InputError(f"{path}: holds the results, which would be overwritten")
    survey = Survey(_clips(args, results, folder), results.classes, args.line, args.zone)
    print(as_text(survey))
    if not survey.tracks and any(map(len, results.values())):
        _warn("no box has an id. If these results are not linked yet, run `stdnet-d2 link` first")
    if args.csv:
        _write(args.csv, as_csv(survey))
    if args.json:
        _write(args.json, as_json(survey))
    if args.report:
        from ..reports.tracks.page import render_tracks

        title = f"Tracks in {args.results.resolve().name}"
        _write(args.report / "index.html", render_tracks(survey, title))


def _clips(args: Namespace, results: Results, folder: Path) -> list[Clip]:
    footage = _footage(args.videos, results) if args.videos else {}
    clips, untimed = [], []
    for name, boxes in results.items():
        frames, wall_times = footage.get(name), read_wall_times(folder / (name + TIMES_SUFFIX))
        fps, size = args.fps or results.fps.get(name), results.sizes.get(name)
        own_fps = frames.fps if isinstance(frames, VideoFile) else None
        if frames and size and frames.size != size:
            _warn(f"{name}: {frames.path} is not of the size that was detected in; it is left out")
            frames, own_fps = None, None
        confirmed = boxes[(boxes.track >= 0) & ~boxes.ignore]
        untimed += [name] * bool(len(confirmed) and not (fps or own_fps or wall_times))
        clips.append(
            Clip(
                *(name, confirmed, fps or own_fps or USUAL_FPS, frames.size if frames else size),
                frames=frames,
                uses_file_times=own_fps is not None and fps in (None, own_fps),
                wall_times={} if args.fps else wall_times,
            )
        )
    if untimed:
        _warn(f"{untimed[0]}: its rate is unknown, so times are at {USUAL_FPS:g} fps; give --fps")
    return clips


def _footage(argument: str, results: Results) -> dict[str, FrameSource]:
    """Under the names that `detect` gives."""
    places = places_in(existing_path(argument))
    found = [item for place in places for item in footage_at(place, place.name in results)]
    names = unique_names([(name, f"{place}_{name}") for name, place, _ in found])
    footage = {name: item.frames for name, item in zip(names, found, strict=True)}
    missing = [name for name in results if name not in footage]
    if len(missing) == len(results):
        raise InputError(f"{argument}: holds no video named like the results, such as {missing[0]}")
    if missing:
        _warn(f"{argument}: lacks {len(missing)} of the videos, such as {missing[0]}")
    return footage


def _points(text: str) -> np.ndarray:
    try:
        points = np.array(text.split(","), float).reshape(-1, 2)
    except ValueError:
        points = np.full((1, 2), np.nan)
    if not np.isfinite(points).all() or len(np.unique(points, axis=0)) < 2:
        raise ArgumentTypeError(f"{text}: give different points in pixels, such as 10,0,10,480")
    return points


def _line(text: str) -> Line:
    if len(points := _points(text)) != 2:
        raise ArgumentTypeError(f"{text}: a line has two points")
    return Line(points)


def _zone(text: str) -> Zone:
    if len(points := _points(text)) == 2:
        (left, top), (right, bottom) = points
        points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    if np.linalg.matrix_rank(points - points[0]) < 2:
        raise ArgumentTypeError(f"{text}: these points enclose nothing")
    return Zone(points)


def _warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)


def _write(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(text.encode(errors="replace"))
    print(f"Wrote {path}")
