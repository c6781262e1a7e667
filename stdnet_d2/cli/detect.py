"""`stdnet-d2 detect`: find objects in videos, and write one result file for each."""

import sys
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from ..data import RESULT_FORMATS, BoxTable, Video
from ..data.results import RESULT_SUFFIXES, result_writer
from ..errors import InputError
from ..limits import MAX_FRAME
from ..signals import set_on_interrupt
from ..threads import read_ahead, trailing
from ..video.frames import NumberedFrames
from ..video.live import LiveSource
from .detect_inputs import Input, expand, name_uniquely, open_input
from .outputs import OutputFolder

if TYPE_CHECKING:
    from ..engine.predictor import VideoPredictor

_DRAWN_FROM = 0.3

Frames = Iterator[tuple[np.ndarray, BoxTable]]  # each image with its detections


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a video, a folder of frames, a folder of those, a camera (0) or a stream (rtsp://...)",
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
    add(
        "--runtime",
        choices=("torch", "onnxruntime", "openvino"),
        help="(default: onnxruntime for a lite STDnet on a CPU, else torch)",
    )
    add("--format", choices=RESULT_FORMATS, default="mot", help="(default: %(default)s)")
    add("--render", action="store_true", help="also write DIR/<video>.mp4 with the boxes drawn")
    add(
        "--score-threshold",
        type=float,
        metavar="X",
        help=f"keep scores from X, 0 to 1 (default: save all, and draw from {_DRAWN_FROM})",
    )
    add(
        "--timeout",
        type=float,
        default=10,
        metavar="S",
        help="give up on a camera or stream after S seconds without a frame (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    if not 0 <= (args.score_threshold or 0) <= 1:
        raise InputError(f"--score-threshold {args.score_threshold:g}: scores run from 0 to 1")
    if not 0 < args.timeout <= 86_400:
        raise InputError(f"--timeout {args.timeout:g}: give seconds, above 0 and up to a day")
    stop, output = Event(), OutputFolder(args.output)
    faults: list[Exception] = []
    inputs = name_uniquely(_open_all(args, stop, faults), output)
    suffixes = [RESULT_SUFFIXES[args.format], *[".mp4"] * args.render]
    output.require_free(item.name + suffix for item in inputs for suffix in suffixes)
    total = len(inputs) + len(faults)
    if inputs:
        import av

        from ..engine.predictor import VideoPredictor

        predictor = VideoPredictor(args.model, args.runtime)
        av.logging.set_level(None)  # importing torchvision turns on FFmpeg's raw messages
    with set_on_interrupt(stop):
        for item in inputs:
            with _noting(faults):
                _detect(predictor, item, output, stop, args)
            # Ctrl-C is how live video ends. Anywhere else it leaves work undone.
            if stop.is_set() and not (isinstance(item.frames, LiveSource) and item is inputs[-1]):
                raise KeyboardInterrupt
    if faults:
        raise InputError(f"{len(faults)} of {total} inputs failed")


@contextmanager
def _noting(faults: list[Exception]) -> Iterator[None]:
    """Report what goes wrong with one input, and go on to the next."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        faults.append(error)


def _open_all(args: Namespace, stop: Event, faults: list[Exception]) -> list[Input]:
    sources, inputs = [], []
    for argument in args.inputs:
        with _noting(faults):
            sources += expand(argument)
    for source in dict.fromkeys(sources):
        with _noting(faults):
            inputs.append(open_input(source, stop, args.timeout))
    return inputs


class _Detections:
    """Each frame of one input with its boxes, up to its end, its damage or a request to stop."""

    def __init__(
        self, predictor: "VideoPredictor", item: Input, stop: Event, keep_images: bool
    ) -> None:
        self.predictor, self.item, self.frames = predictor, item, item.frames
        self.stop, self.keep_images = stop, keep_images
        self.size = (0, 0)  # of the first frame
        self.damage: InputError | None = None
        self._waiting: deque[tuple[int, np.ndarray]] = deque()  # their boxes are still to come

    def __iter__(self) -> Frames:
        results: Iterator
        if isinstance(self.frames, LiveSource):
            self.predictor.reset()
            results = map(self.predictor, self._images(self.frames.read()))
        else:
            results = self.predictor.detect_video(self._images(read_ahead(self.frames.read())))
        try:
            for instances in results:
                index, image = self._waiting.popleft()
                corners = instances.pred_boxes.tensor.numpy().astype(float).round(3)
                xywh = np.c_[corners[:, :2], corners[:, 2:] - corners[:, :2]].round(3)
                ids = instances.track_ids if instances.has("track_ids") else -1
                yield image, BoxTable.of(index, xywh, instances.pred_classes, instances.scores, ids)
        except KeyboardInterrupt:  # while waiting for a slow model, with no file half written
            self.stop.set()

    def _images(self, numbered: NumberedFrames) -> Iterator[np.ndarray]:
        try:
            for index, image in numbered:
                if self.stop.is_set():
                    return
                if index >= MAX_FRAME:
                    raise InputError(f"{self.item.name}: past the limit of {MAX_FRAME:,} frames")
                if not any(self.size):
                    self.size = image.shape[1], image.shape[0]
                self._waiting.append((index, image if self.keep_images else image[:0].copy()))
                yield image
        except InputError as error:
            self.damage = error


def _detect(
    predictor: "VideoPredictor", item: Input, output: OutputFolder, stop: Event, args: Namespace
) -> None:
    detections = _Detections(predictor, item, stop, keep_images=args.render)
    results = iter(detections)
    # An input without one readable frame leaves no output, and replaces none.
    if first := next(results, None):
        found: Frames = chain([first], results)
        if args.render:
            movie = args.output / f"{item.name}.mp4"
            drawn_from = _DRAWN_FROM if args.score_threshold is None else args.score_threshold
            with (
                output.recording(movie, item.fingerprint),
                _rendering(movie, detections, drawn_from) as drawn,
            ):
                _save(drawn(found), detections, output, args)
        else:
            _save(found, detections, output, args)
    if detections.damage:
        raise detections.damage


def _save(found: Frames, detections: _Detections, output: OutputFolder, args: Namespace) -> None:
    from tqdm import tqdm

    item, stop, frames, boxes = detections.item, detections.stop, 0, 0
    video = Video(item.name, BoxTable.of(), item.frames, detections.size)
    path = args.output / (item.name + RESULT_SUFFIXES[args.format])
    length = item.frames.stated_length
    with (
        output.recording(path, item.fingerprint),
        result_writer(args.output, video, detections.predictor.classes, args.format) as save,
        tqdm(None, item.name, length, leave=False, disable=None, unit=" frames") as bar,
    ):
        for _, table in found:
            save(kept := table[table.score >= (args.score_threshold or 0)])
            frames, boxes = frames + 1, boxes + len(kept)
            bar.update()
        if stop.is_set() and path.exists():
            print(f"{item.name}: stopped, so the earlier results in {path} stay")
            raise KeyboardInterrupt
    stopped = ", then stopped" * stop.is_set()
    print(f"{item.name}: {boxes} boxes in {frames} frames{stopped} -> {path}")


@contextmanager
def _rendering(
    path: Path, detections: _Detections, drawn_from: float
) -> Iterator[Callable[[Frames], Frames]]:
    """Yield a filter that draws what passes it. Its faults wait until the results are saved."""
    from ..reports.drawing import Painter, drawn_size
    from ..video.video_writer import video_writer

    paint = Painter(detections.predictor.classes)
    faults: list[Exception] = []

    def drawn(found: Frames) -> Frames:
        for image, table in found:
            try:
                if not faults:
                    draw(image, table[table.score >= drawn_from])
            except Exception as error:
                faults.append(error)
            yield image, table

    size, fps = drawn_size(detections.size), detections.item.frames.fps
    with (
        video_writer(path, size, fps, fast=True) as write,
        trailing(lambda image, boxes: write(paint(image, boxes))) as draw,
    ):
        yield drawn
        if faults:
            raise faults[0]
