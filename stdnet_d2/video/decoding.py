"""Turning image files and decoded video frames into arrays, within the limits on frame size."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..limits import FRAME_LIMITS, MAX_PIXELS, oversize
from ..threads import usable_cores
from .packets import container_name
from .thermal import Window, as_8_bit, window_of

# FFmpeg picks a demuxer by content, whatever the file is called. These read nothing but their own
# bytes. Playlists (hls, dash, concat, sdp) would open other files and addresses, and `tty` would
# take a text file for a video.
SELF_CONTAINED_FORMATS = (
    "mov,matroska,avi,mpegts,mpeg,asf,flv,ogg,mxf,nut,rm,dv,dhav,wtv,ivf,ser,cine,yuv4mpegpipe,"
    "h264,hevc,obu,m4v,mpegvideo,mjpeg,mpjpeg,gif,apng,"
    "jpeg_pipe,png_pipe,bmp_pipe,tiff_pipe,webp_pipe,pgm_pipe,ppm_pipe"
)
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS)}
_IMAGE_FORMATS = ("BMP", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_MAX_THREADS = 8  # each holds a frame
_EXIF_ORIENTATION = 0x0112
_SUBFILE_TYPE, _PREVIEW_OR_MASK = 254, 0b101  # a TIFF tag, and its bits


def decoding_threads() -> int:
    """For a whole video. The model needs the other half of the cores."""
    return min(max(usable_cores() // 2, 1), _MAX_THREADS)


class ToBgr:
    """Makes BGR uint8 of one video's frames. Only deeper ones need its first frame."""

    def __init__(self, read_first: Callable[[], np.ndarray]) -> None:
        self._read_first = read_first

    @cached_property
    def _window(self) -> Window:
        return window_of(self._read_first())

    def __call__(self, raw: np.ndarray) -> np.ndarray:
        image = raw if raw.dtype == np.uint8 else as_8_bit(raw, self._window)
        if image.ndim == 2:
            import cv2

            return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        return np.ascontiguousarray(image)


def image_size(path: Path) -> tuple[int, int]:
    """From the header alone, and turned as the decoded frame will be."""
    with image_header(path) as image:
        # Pillow would decode a whole PNG in search of EXIF data.
        turned = "exif" in image.info and image.getexif().get(_EXIF_ORIENTATION) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def image_pixels(path: Path) -> np.ndarray:
    """Grey or BGR, in the file's own depth."""
    import cv2

    with image_header(path) as header:
        if has_second_page(header):
            raise InputError(f"{path}: holds several frames, so it cannot be one frame of a video")
        encoded = np.fromfile(path, np.uint8)
    # Unlike imread, this takes any file name, and refuses a JPEG that is cut off.
    image = cv2.imdecode(encoded, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    if image is None:
        raise InputError(f"{path}: not a readable image")
    return image


@contextmanager
def image_header(path: Path) -> Iterator[Any]:
    from PIL import Image

    if not path.is_file():
        raise InputError(f"{path}: no such image")
    try:
        with Image.open(path, formats=_IMAGE_FORMATS) as image:
            if not (fault := oversize(*image.size)):
                yield image
    except Image.DecompressionBombError:
        fault = f"past the limit of {FRAME_LIMITS}"
    except InputError:
        raise
    except (OSError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{path}: not a readable image") from error
    if fault:
        raise InputError(f"{path}: {fault}")


def page_numbers(image: Any) -> Iterator[int]:
    """The frames in a Pillow image. A TIFF's previews and a JPEG's further pictures are none."""
    if image.format != "TIFF":
        yield from range(image.n_frames if image.format in ("PNG", "WEBP") else 1)
        return
    for page in count():
        try:
            image.seek(page)
        except EOFError:
            return
        if not (page and image.tag_v2.get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK):
            yield page


def has_second_page(image: Any) -> bool:
    return len(list(islice(page_numbers(image), 2))) > 1


def picture_stream(container: Any, source: object) -> Any:
    """The first video stream that is no cover picture. Errors name `source`."""
    streams = [s for s in container.streams.video if not s.disposition & s.disposition.attached_pic]
    if not streams:
        raise InputError(f"{source}: holds no video stream")
    if (codec := streams[0].codec_context) is None:
        raise InputError(f"{source}: the video's codec is unknown")
    if fault := oversize(codec.width, codec.height):
        raise InputError(f"{source}: {fault}")
    codec.options = dict(DECODER_OPTIONS)
    return streams[0]


def frame_pixels(frame: Any, reformatter: Any) -> np.ndarray:
    """A PyAV frame, upright: BGR uint8, or uint16 where it holds raw values."""
    bits, grey = frame.format.components[0].bits, frame.format.name.startswith("gray")
    if grey and bits > 8:
        pixels = reformatter.reformat(frame, format="gray16le").to_ndarray()
    elif bits == 16:  # 10 and 12 bits of colour are ordinary pictures
        pixels = reformatter.reformat(frame, format="rgb48le").to_ndarray()[..., ::-1]
    else:
        pixels = reformatter.reformat(frame, format="bgr24").to_ndarray()
    return np.rot90(pixels, turns) if (turns := round(frame.rotation / 90)) else pixels


def frame_rate(stream: Any) -> float:
    """Frames a second, or 0. Where frames carry no exact times, FFmpeg's mean is made up."""
    is_exact = container_name(stream) in ("mov", "matroska", "mpegts")
    is_raw = container_name(stream) in ("h264", "hevc")
    first = stream.codec_context.framerate if is_raw else stream.guessed_rate
    return float((stream.average_rate if is_exact else first) or stream.guessed_rate or 0)


def pixel_aspect(stream: Any, frame: Any) -> Fraction:
    """A pixel's width over its height, in the upright frame."""
    stated = stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1
    aspect = Fraction(stated.numerator, stated.denominator)
    return 1 / aspect if round(frame.rotation / 90) % 2 else aspect
