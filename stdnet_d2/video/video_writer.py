"""Writing H.264 video that browsers and players open."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import atomic_path

_BT601, _LIMITED_RANGE = 6, 1  # FFmpeg's numbers


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], fps: float, fast: bool = False
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends one BGR frame of `size` (width, height).

    `fast` encodes in a quarter of the time, into a larger file.
    """
    import av
    from av.video.reformatter import VideoReformatter

    options = {"movflags": "faststart"}
    with (
        atomic_path(path) as scratch,
        _naming_faults(path),
        av.open(str(scratch), "w", options=options) as container,
    ):
        rate = Fraction(fps).limit_denominator(1001)
        # The low CRF keeps objects of a few pixels.
        crf, preset = ("20", "ultrafast") if fast else ("18", "veryfast")
        stream = container.add_stream("libx264", rate, {"crf": crf, "preset": preset})
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)  # yuv420p needs even sides
        codec.pix_fmt = "yuv420p"
        # Untagged, a player would assume BT.709 for large frames, and shift the colours.
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE
        reformatter = VideoReformatter()

        def write(image: np.ndarray) -> None:
            height, width = image.shape[:2]
            if height % 2 or width % 2:
                image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(image), "bgr24")
            planar = reformatter.reformat(frame, codec.width, codec.height, "yuv420p")
            container.mux(stream.encode(planar))

        yield write
        container.mux(stream.encode())


@contextmanager
def _naming_faults(path: Path) -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot write this video: {error.strerror}") from error
