"""The live sources: cameras on this machine, and network streams."""

import errno
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from ..errors import InputError
from .addresses import masked
from .decoding import (
    DECODER_OPTIONS,
    SELF_CONTAINED_FORMATS,
    ToBgr,
    frame_pixels,
    frame_rate,
    picture_stream,
    pixel_aspect,
)
from .live import PATIENCE, Images, LiveSource, Picture
from .packets import container_name

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "udp", "tcp")
_STREAM_OPTIONS = {
    # Without `file`, so that no server can point us at one.
    "protocol_whitelist": ",".join([*SCHEMES, "rtp", "srtp", "tls", "crypto", "httpproxy"]),
    "format_whitelist": f"{SELF_CONTAINED_FORMATS},rtsp,hls,aac",
    "analyzeduration": "1000000",  # µs; what arrives meanwhile has to fit the backlog
}
_RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp"}  # a lost packet smears the picture, like motion
_WITH_A_CLOCK = "rtsp", "hls", "mpegts", "flv", "live_flv", "mov", "matroska"


class Camera(LiveSource):
    def __init__(self, number: int, stop: Event, timeout: float | None = None) -> None:
        super().__init__(stop, timeout)
        self.number, self.label = number, f"camera {number}"

    def _images(self) -> Images:
        import cv2

        capture = cv2.VideoCapture(self.number)
        try:
            if not capture.isOpened():
                raise InputError(f"{self.label}: not found, in use, or not open to this user")
            self._rate = capture.get(cv2.CAP_PROP_FPS)
            while (grabbed := capture.read())[0]:
                yield Picture(grabbed[1].view, grabbed[1][..., 0].size, None)
            raise InputError(f"{self.label}: stopped giving frames")
        finally:
            capture.release()


class NetworkStream(LiveSource):
    def __init__(self, address: str, stop: Event, timeout: float | None = None) -> None:
        super().__init__(stop, timeout)
        scheme, _, rest = address.partition("://")
        self.label, self._address = masked(address), f"{scheme.lower()}://{rest}"
        if scheme.lower() not in SCHEMES:
            raise InputError(f"{self.label}: streams are read over {', '.join(SCHEMES)}")
        # These may serve a recording, faster than it plays, of which no frame may be lost.
        self.sender_waits = scheme.lower() in ("http", "https", "tcp")

    def _images(self) -> Images:
        import av

        rtsp_options = _RTSP_OPTIONS if self._address.startswith("rtsp") else {}
        to_bgr = None
        # Silence for half of the user's timeout leaves the other half for reconnecting.
        silence = self._timeout / 2 if self._timeout else PATIENCE
        try:
            with av.open(
                self._address,
                options=DECODER_OPTIONS,
                container_options=_STREAM_OPTIONS | rtsp_options,
                timeout=((self._timeout or PATIENCE) + 1, silence),
            ) as container:
                stream = picture_stream(container, self.label)
                stream.codec_context.thread_count = 1  # more would add delay, or only wait
                self._rate = frame_rate(stream)
                self._is_recording = bool(container.duration or _stated_bytes(container))
                has_clock = container_name(stream) in _WITH_A_CLOCK
                for packet in _packets(stream):
                    with suppress(av.InvalidDataError):  # the next keyframe mends a lost packet
                        for frame in stream.decode(packet):
                            if to_bgr is None:
                                to_bgr, self._aspect = (
                                    _converter(frame),
                                    pixel_aspect(stream, frame),
                                )
                            area, time = frame.width * frame.height, frame.time
                            yield Picture(partial(to_bgr, frame), area, time if has_clock else None)
        except av.ExitError:  # here and below not chained, for it quotes the address
            raise InputError(f"{self.label}: the sender fell silent") from None
        except av.FFmpegError as error:
            raise InputError(f"{self.label}: cannot read this stream: {error.strerror}") from None
        if to_bgr is None:
            raise InputError(f"{self.label}: the stream holds no frames")


def _converter(first: Any) -> Callable[[Any], np.ndarray]:
    from av.video.reformatter import VideoReformatter

    reformatter = VideoReformatter()
    to_bgr = ToBgr(frame_pixels(first, reformatter).copy)
    return lambda frame: to_bgr(frame_pixels(frame, reformatter))


def _stated_bytes(container: Any) -> int:
    """Of a download. An HLS playlist's size says nothing of its video."""
    return 0 if container.format.name in ("hls", "rtsp") else max(container.size or 0, 0)


def _packets(stream: Any) -> Iterator[Any]:
    import av

    try:
        yield from stream.container.demux(stream)
    except av.FFmpegError as error:
        yield None  # empties the decoder
        # A sender that stated no length ends by hanging up, which FFmpeg takes for a fault.
        if error.errno != errno.EIO or _stated_bytes(stream.container):
            raise
