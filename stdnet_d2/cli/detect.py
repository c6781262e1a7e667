"""`stdnet-d2 detect`: find objects in videos, and write one result file for each."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data import RESULT_FORMATS, BoxTable, Video, write_results
from ..data.frames import IMAGE_SUFFIXES, VIDEO_SUFFIXES, FrameSource, files_in, open_frames
from ..data.results import RESULT_SUFFIXES
from ..errors import InputError
from .outputs import OutputFolder

if TYPE_CHECKING:
    from ..predictor import VideoPredictor

_DRAWN_FROM = 0.3


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="a video, a folder of frames, or a folder of those",
    )
    add(
        "--model",
        default="stdnet_st_lite",
        help="a zoo name or a checkpoint (default: %(default)s)",
    )
    add(
        "--output",
        type=Path,
        default="output/detections",
        metavar="DIR",
        help="(default: %(default)s)",
    )
    add("--format", choices=RESULT_FORMATS, default="mot", help="(default: %(default)s)")
    add("--render", action="store_true", help="also write DIR/<video>.mp4 with the boxes drawn")
    add(
        "--score-threshold",
        type=float,
        metavar="X",
        help=f"keep scores from X, 0 to 1 (default: save all, and draw from {_DRAWN_FROM})",
    )


def run(args: Namespace) -> None:
    if not 0 <= (args.score_threshold or 0) <= 1:
        raise InputError(f"--score-threshold {args.score_threshold:g}: scores run from 0 to 1")
    videos = _name_uniquely([video for path in args.inputs for video in _videos_in(path)])
    output = OutputFolder(args.output)
    output.require_free(name + RESULT_SUFFIXES[args.format] for name in videos)
    if args.render:
        output.require_free(f"{name}.mp4" for name in videos)
    from ..predictor import VideoPredictor

    predictor = VideoPredictor(args.model)
    failed = 0
    for name, path in videos.items():
        try:
            _detect(predictor, name, open_frames(path), output, args)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            failed += 1
    if failed:
        raise InputError(f"{failed} of {len(videos)} inputs failed")


def _videos_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    if (path / "videos").is_dir():
        return _videos_in(path / "videos")
    files = files_in(path, VIDEO_SUFFIXES)
    if len(files_in(path, IMAGE_SUFFIXES)) > len(files):  # fewer are the videos' thumbnails
        return [path, *files]
    folders = (p / "img1" if (p / "img1").is_dir() else p for p in sorted(path.iterdir()))
    found = files + [p for p in folders if p.is_dir() and files_in(p, IMAGE_SUFFIXES)]
    if not found:
        raise InputError(f"{path}: holds no videos and no frames")
    return found


def _name_uniquely(paths: list[Path]) -> dict[str, Path]:
    """A video's own name, or where two share one, with its folder's name and a number."""
    paths = list(dict.fromkeys(path.absolute() for path in paths))
    # A MOTChallenge sequence is named by the folder above its frames.
    folders = [p.resolve().parent if p.name == "img1" else p.resolve() for p in paths]
    names = [f.name if p.is_dir() else p.stem for p, f in zip(paths, folders, strict=True)]
    uses = Counter(name.lower() for name in names)
    named = {}
    for path, name in zip(paths, names, strict=True):
        if uses[name.lower()] > 1:
            name = base = f"{path.parent.name}_{name}"
            number = 1
            while uses[name.lower()]:
                number += 1
                name = f"{base}_{number}"
            uses[name.lower()] += 1
        named[name] = path
    return named


def _detect(
    predictor: "VideoPredictor",
    name: str,
    frames: FrameSource,
    output: OutputFolder,
    args: Namespace,
) -> None:
    from tqdm import tqdm

    from ..data.video_writer import video_writer
    from ..drawing import draw_detections, drawn_size
    from ..modeling.temporal import as_table

    size = frames.size
    drawn_from = _DRAWN_FROM if args.score_threshold is None else args.score_threshold
    tables: list[BoxTable] = []
    waiting: deque[tuple[int, np.ndarray]] = deque()  # read, but their detections are still to come
    damage: InputError | None = None

    def readable() -> Iterator[np.ndarray]:
        """Ends where the video is damaged, so that what was found up to there is saved."""
        nonlocal damage
        try:
            for index, image in frames.read():
                waiting.append((index, image if args.render else image[:0].copy()))
                yield image
        except InputError as error:
            damage = error

    with ExitStack() as outputs:
        if args.render:
            rendered = video_writer(args.output / f"{name}.mp4", drawn_size(size), frames.fps)
            write = outputs.enter_context(rendered)
        results = predictor.detect_video(readable())
        for instances in tqdm(results, name, frames.stated_length, leave=False, disable=None):
            index, image = waiting.popleft()
            found = as_table(instances, index)
            tables.append(found[found.score >= (args.score_threshold or 0)])
            if args.render:
                write(draw_detections(image, found[found.score >= drawn_from], predictor.classes))
    video = Video(name, BoxTable.concat(tables), frames)
    path = write_results(args.output, video, predictor.classes, args.format)
    output.record(path)
    if args.render:
        output.record(args.output / f"{name}.mp4")
    print(f"{name}: {len(video.labels)} boxes in {len(tables)} frames -> {path}")
    if damage:
        raise damage
