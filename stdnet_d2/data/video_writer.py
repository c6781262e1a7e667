"""Writing H.264 video that browsers and players open."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from ..files import atomic_path


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], fps: float
) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that appends one BGR frame of `size` (width, height)."""
    options = {"movflags": "faststart"}
    with atomic_path(path) as scratch, av.open(str(scratch), "w", options=options) as container:
        rate = Fraction(fps).limit_denominator(1001)
        # The low CRF keeps objects of a few pixels.
        stream = container.add_stream("libx264", rate, {"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)  # yuv420p needs even sides
        codec.pix_fmt = "yuv420p"

        def write(image: np.ndarray) -> None:
            height, width = image.shape[:2]
            if height % 2 or width % 2:
                image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))

        yield write
        container.mux(stream.encode())
