"""Writing H.264 video that browsers and players open."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..errors import InputError
from ..files import atomic_path
from ..threads import usable_cores

_BT601, _LIMITED_RANGE = 6, 1  # FFmpeg's numbers
_TICKS = 10_000  # a second has at least so many
_MAX_THREADS = 4  # each holds frames
# Each frame is a fragment that is written at once, so the file plays wherever it ends.
_GROWING = {"movflags": "empty_moov+frag_every_frame+default_base_moof", "flush_packets": "1"}


class WriteFrame(Protocol):
    def __call__(self, image: np.ndarray, seconds: float | None = None) -> None:
        """Append a BGR frame, to be shown at `seconds`, or else one frame after the last."""


@contextmanager
def video_writer(
    path: Path,
    size: tuple[int, int],
    fps: float,
    fast: bool = False,
    pixel_aspect: Fraction = Fraction(1),
) -> Iterator[WriteFrame]:
    """Write frames of `size` (width, height) to a file that appears when it is whole.

    `fast` encodes in a quarter of the time, into a larger file.
    """
    # The low CRF keeps objects of a few pixels.
    quality = {"crf": "20", "preset": "ultrafast"} if fast else {"crf": "18", "preset": "veryfast"}
    index_first = {"movflags": "faststart"} if path.suffix.lower() in (".mp4", ".mov") else {}
    with (
        atomic_path(path) as scratch,
        _container(scratch, path, index_first) as container,
        _encoder(container, size, fps, pixel_aspect, quality) as write,
    ):
        yield write


@contextmanager
def growing_video_writer(
    path: Path, size: tuple[int, int], fps: float, pixel_aspect: Fraction = Fraction(1)
) -> Iterator[WriteFrame]:
    """Write frames to a file that plays while it grows, and after a crash."""
    keyframes = str(max(round(2 * fps), 1))
    quality = {"crf": "20", "preset": "ultrafast", "tune": "zerolatency", "g": keyframes}
    with (
        _container(path, path, _GROWING) as container,
        _encoder(container, size, fps, pixel_aspect, quality) as write,
    ):
        yield write


@contextmanager
def _container(file: Path, name: Path, options: dict[str, str]) -> Iterator[Any]:
    import av

    try:
        with av.open(str(file.absolute()), "w", container_options=options) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{name}: cannot write this video: {error.strerror}") from error


@contextmanager
def _encoder(
    container: Any, size: tuple[int, int], fps: float, aspect: Fraction, quality: dict[str, str]
) -> Iterator[WriteFrame]:
    import av
    from av.video.reformatter import VideoReformatter

    rate = Fraction(fps).limit_denominator(1001)
    ticks = rate.numerator * -(-_TICKS // rate.numerator)
    period = int(ticks / rate)
    stream = container.add_stream("libx264", rate, quality)
    codec = stream.codec_context
    codec.width, codec.height = (side + side % 2 for side in size)  # yuv420p needs even sides
    codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, ticks)
    codec.sample_aspect_ratio = aspect
    codec.thread_count = min(usable_cores(), _MAX_THREADS)
    # Untagged, a player would assume BT.709 for large frames, and shift the colours.
    codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE
    reformatter, last = VideoReformatter(), -period

    def mux(frame: Any) -> None:
        for packet in stream.encode(frame):
            packet.duration = period
            container.mux(packet)

    def write(image: np.ndarray, seconds: float | None = None) -> None:
        nonlocal last
        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), "bgr24")
        planar = reformatter.reformat(frame, codec.width, codec.height, "yuv420p")
        last = last + period if seconds is None else max(round(seconds * ticks), last + 1)
        planar.pts, planar.time_base = last, codec.time_base
        mux(planar)

    yield write
    mux(None)
