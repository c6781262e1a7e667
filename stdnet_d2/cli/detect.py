"""`stdnet-d2 detect`: find objects in videos, and write one result file for each."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from threading import Event

from ..data.results import RESULT_FORMATS
from ..errors import InputError
from ..host import return_huge_buffers
from ..inference import load_pipeline
from ..inference.sinks.folder import claim
from ..inference.sinks.live import save_live, warm_up
from ..inference.sinks.origins import footage_fingerprint, footage_state, model_fingerprint
from ..inference.sinks.recorded import save_recorded
from ..inference.sinks.results import MOVIE_SUFFIX, Job
from ..limits import is_out_of_memory
from ..model_zoo import DEFAULT_MODEL
from ..signals import StopRequest
from ..video.live import LiveSource
from .detect_inputs import Input, find_inputs
from .detect_processes import failing_last, process_share

_DEFAULT = "(default: %(default)s)"
# Each flag's least and greatest value, and what it takes in words.
_RANGES = {
    "score_threshold": (0, 1, "scores run from 0 to 1"),
    "fps": (0.001, 100_000, "give frames a second, from 0.001 to 100,000"),
    "timeout": (0.001, 86_400, "give seconds, above 0 and up to a day"),
    "roll_over": (0.001, 10_080, "give minutes, above 0 and up to a week"),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="a video, an image, a folder of either, a camera (0) or a stream (rtsp://...)",
    )
    add = parser.add_argument_group("model").add_argument
    add("--model", default=DEFAULT_MODEL, help=f"a zoo name, a .pth or an .onnx file {_DEFAULT}")
    add("--device", metavar="D", help="cpu, cuda or cuda:N (default: a GPU if one can be used)")
    add("--runtime", choices=("torch", "onnxruntime", "openvino"), help="(default: the fastest)")
    add("--scale", type=float, metavar="X", help="resize frames by X; boxes stay in source pixels")
    add(
        "--set",
        nargs=2,
        action="extend",
        default=[],
        metavar=("KEY", "VALUE"),
        help="change one of the model's settings; may be repeated",
    )

    add = parser.add_argument_group("tracking").add_argument
    add("--fps", type=float, metavar="N", help="the true frame rate (default: as stated, or 30)")
    add("--live", action="store_true", help="use past frames alone, as cameras always do")
    add("--no-link", action="store_true", help="keep the detector's own boxes, without tracks")

    add = parser.add_argument_group("output").add_argument
    add("--output", type=Path, default="output/detections", metavar="DIR", help=_DEFAULT)
    add("--format", choices=RESULT_FORMATS, default="mot", help=_DEFAULT)
    add("--render", action="store_true", help="also write DIR/<video>.mp4 with the tracks drawn")
    add("--score-threshold", type=float, metavar="X", help="keep scores from X (default: all)")

    add = parser.add_argument_group("cameras and streams").add_argument
    add(
        "--timeout",
        type=float,
        metavar="S",
        help="give up after S seconds without a frame (default: 10 at the start, and never later)",
    )
    add("--roll-over", type=float, default=60, metavar="MINUTES", help=f"a file's span {_DEFAULT}")


def run(args: Namespace) -> None:
    for key, (least, most, advice) in _RANGES.items():
        if (value := getattr(args, key)) is not None and not least <= value <= most:
            raise InputError(f"--{key.replace('_', '-')} {value:g}: {advice}")
    with failing_last(args.output):
        _detect(args)


def _detect(args: Namespace) -> None:
    stop, faults = StopRequest("Finishing the files. Ctrl-C again stops at once."), _Faults()
    inputs = find_inputs(args.inputs, args.fps is not None, stop, args.timeout, faults.noting)
    rank, processes = process_share()
    if processes > 1:
        _say(f"Process {rank + 1} of {processes} takes its share of {len(inputs)} inputs")
    inputs = inputs[rank::processes]
    total = len(inputs) + faults.count
    if inputs:
        job = _load(args)
        if any(isinstance(item.frames, LiveSource) for item in inputs):
            warm_up(job.pipeline)
        with stop.listening():
            _run_all(job, inputs, args, stop, faults)
    if faults.count:
        raise InputError(f"{faults.count} of {total} inputs failed")


def _load(args: Namespace) -> Job:
    pipeline = load_pipeline(
        args.model,
        runtime=args.runtime,
        device=args.device,
        scale=args.scale,
        settings=args.set,
        link=not args.no_link,
    )
    if "torch" not in sys.modules:
        return_huge_buffers()
    if args.format == "motchallenge" and not pipeline.settings.gives_tracks:
        raise InputError("--format motchallenge holds tracks alone, and this run makes none")
    if "av" in sys.modules:  # torchvision turns on FFmpeg's raw messages, which quote addresses
        sys.modules["av"].logging.set_level(None)
    return Job(pipeline, args.output, args.format, args.render, args.score_threshold, args.fps)


def _run_all(
    job: Job, inputs: list[Input], args: Namespace, stop: Event, faults: "_Faults"
) -> None:
    """Each live input has a thread. Recorded ones take turns in this one."""

    def watch(name: str, source: LiveSource) -> None:
        with faults.noting(source.label):
            save_live(job, source, name, 60 * args.roll_over, _say)

    chosen = args.runtime, args.scale, args.set, args.no_link, args.live, args.fps
    recipe = str([model_fingerprint(args.model), chosen, args.format, args.score_threshold])
    with ThreadPoolExecutor(len(inputs)) as pool:
        live = [pool.submit(watch, n, s) for n, _, s in inputs if isinstance(s, LiveSource)]
        try:
            for item in inputs:
                if not isinstance(item.frames, LiveSource):
                    with faults.noting(str(item.frames.path)):
                        _run_recorded(job, item, recipe, args.live, stop)
                    if stop.is_set():  # that is how live video ends, but here work is left undone
                        raise KeyboardInterrupt
            while live:
                ended, waiting = wait(live, timeout=0.2)  # Windows takes no signal during a wait
                for thread in ended:
                    thread.result()
                live = list(waiting)
        finally:
            stop.set()


def _run_recorded(job: Job, item: Input, recipe: str, live: bool, stop: Event) -> None:
    names, source = chain([item.name], item.other_names), footage_fingerprint(item.frames)
    suffixes = [job.suffix, *[MOVIE_SUFFIX] * job.render]
    recipe += footage_state(item.frames)
    with claim(job.folder, names, source, suffixes) as outputs:
        if all(outputs.is_done(suffix, recipe) for suffix in suffixes):
            _say(f"{outputs.name}: already done -> {outputs.path(job.suffix)}")
        else:
            save_recorded(job, item.frames, outputs, recipe, live=live, stop=stop, say=_say)


class _Faults:
    def __init__(self) -> None:
        self.count = 0

    @contextmanager
    def noting(self, name: str) -> Iterator[None]:
        """Report what goes wrong with one input, and go on to the next."""
        try:
            yield
        except Exception as error:
            if is_out_of_memory(error):
                message = f"{name}: out of memory; --scale 0.5 needs about a quarter of it"
            elif isinstance(error, InputError | OSError):
                message = str(error)
            else:
                raise
            self.count += 1
            with suppress(OSError):
                sys.stderr.write(f"error: {message}\n")


def _say(line: str) -> None:
    with suppress(OSError):  # a closed terminal or a full log must not cost results
        print(f"{line}\n", end="", flush=True)  # in one piece, for threads share the terminal
