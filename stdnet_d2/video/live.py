"""Frames from a camera or a network stream, as they arrive."""

import errno
import re
import time
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

import numpy as np

from ..errors import InputError
from .decoding import DECODER_OPTIONS, SELF_CONTAINED_FORMATS, ToBgr, frame_pixels, picture_stream
from .frames import FrameSource, NumberedFrames

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "udp", "tcp")
_BACKLOG_FRAMES, _BACKLOG_BYTES = 64, 256 << 20
_STREAM_OPTIONS = {
    # Without `file`, so that no server can point us at one.
    "protocol_whitelist": ",".join([*SCHEMES, "rtp", "srtp", "tls", "crypto", "httpproxy"]),
    "format_whitelist": f"{SELF_CONTAINED_FORMATS},rtsp,hls,aac",
    "analyzeduration": "1000000",  # µs; what arrives meanwhile has to fit the backlog
}

_RTSP_OPTIONS = {"rtsp_flags": "prefer_tcp"}  # a lost packet smears the picture, like motion

Images = Generator[np.ndarray, None, None]


class LiveSource(FrameSource):
    """Can be read once, in order. It ends when its sender does, or when `stop` is set.

    Frames that the reader is too slow for are skipped, and leave gaps in the numbers.
    """

    label: str  # for messages and file names; it holds no credentials
    sender_waits = False

    def __init__(self, stop: Event, timeout: float) -> None:
        self._stop, self._timeout = stop, timeout
        self._count, self._rate = 0, 0.0

    @abstractmethod
    def _images(self) -> Images:
        """Connect, set `_rate`, and yield BGR frames. It runs in a thread of its own."""

    @property
    def indices(self) -> Sequence[int]:
        return range(self._count)

    @property
    def fps(self) -> float:
        """Known from the first frame on. Some senders state their clock rate instead."""
        return self._rate if 0 < self._rate <= 240 else super().fps

    @property
    def stated_length(self) -> None:
        return None

    def read(self, indices: Sequence[int] | None = None) -> NumberedFrames:
        backlog: SimpleQueue[tuple[int, np.ndarray] | Exception | None] = SimpleQueue()
        done = Event()
        # A driver or a name look-up can block for good, so the clock runs on this side.
        Thread(target=self._receive, args=(backlog, done), daemon=True).start()
        try:
            deadline = time.monotonic() + self._timeout
            while not self._stop.is_set():
                try:
                    item = backlog.get(timeout=0.05)
                except Empty:
                    if time.monotonic() < deadline:
                        continue
                    item = InputError(f"{self.label}: no frame for {self._timeout:g} s (--timeout)")
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    return
                self._count = item[0] + 1
                yield item
                deadline = time.monotonic() + self._timeout
        finally:
            done.set()

    def _receive(self, backlog: SimpleQueue, done: Event) -> None:
        try:
            with closing(self._images()) as images:
                for index, image in enumerate(images):
                    room = min(_BACKLOG_FRAMES, _BACKLOG_BYTES // image.nbytes + 1)
                    while backlog.qsize() >= room and not done.is_set():
                        if self.sender_waits:
                            done.wait(0.005)
                        else:
                            with suppress(Empty):
                                backlog.get_nowait()
                    if done.is_set():
                        return
                    backlog.put((index, image))
            backlog.put(None)
        except Exception as error:
            backlog.put(error)


class Camera(LiveSource):
    def __init__(self, number: int, stop: Event, timeout: float) -> None:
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
                yield grabbed[1]
            raise InputError(f"{self.label}: stopped giving frames")
        finally:
            capture.release()


class NetworkStream(LiveSource):
    def __init__(self, address: str, stop: Event, timeout: float) -> None:
        super().__init__(stop, timeout)
        scheme, _, rest = address.partition("://")
        self.label, self._address = public_part(address), f"{scheme.lower()}://{rest}"
        if scheme.lower() not in SCHEMES:
            raise InputError(f"{self.label}: streams are read over {', '.join(SCHEMES)}")
        # These may serve a recording, faster than it plays, of which no frame may be lost.
        self.sender_waits = scheme.lower() in ("http", "https", "tcp")

    def _images(self) -> Images:
        import av
        from av.video.reformatter import VideoReformatter

        av.logging.set_level(None)  # FFmpeg's own messages quote addresses
        rtsp_options = _RTSP_OPTIONS if self._address.startswith("rtsp") else {}
        reformatter, to_bgr = VideoReformatter(), None
        try:
            with av.open(
                self._address,
                options=DECODER_OPTIONS,
                container_options=_STREAM_OPTIONS | rtsp_options,
                timeout=self._timeout + 1,  # ends this thread once the reader has given up
            ) as container:
                stream = picture_stream(container, self.label)
                self._rate = float(stream.average_rate or stream.guessed_rate or 0)
                for packet in _packets(stream):
                    with suppress(av.InvalidDataError):  # the next keyframe mends a lost packet
                        for frame in stream.decode(packet):
                            raw = frame_pixels(frame, reformatter)
                            to_bgr = to_bgr or ToBgr(raw.copy)
                            yield to_bgr(raw)
        except av.FFmpegError as error:  # not chained, for it quotes the address
            raise InputError(f"{self.label}: cannot read this stream: {error.strerror}") from None
        if to_bgr is None:
            raise InputError(f"{self.label}: the stream holds no frames")


def _packets(stream: Any) -> Iterator[Any]:
    try:
        yield from stream.container.demux(stream)
    except OSError as error:
        yield None  # empties the decoder
        # A sender that stated no length ends by hanging up, which FFmpeg takes for a fault.
        if error.errno != errno.EIO or (stream.container.size or 0) > 0:
            raise


def public_part(address: str) -> str:
    """Scheme, host and port. Cameras take passwords and keys in every other part."""
    scheme, _, rest = address.partition("://")
    authority, tail = re.split(r"(?=[/?#]|\Z)", rest, maxsplit=1)
    host = authority.rpartition("@")[2]
    # With a later @, a password may hold a slash, and then what looks like the host is part of it.
    is_host = "@" not in tail and re.fullmatch(r"([\w.-]*|\[[\w:.%]+\])(:\d+)?", host)
    return f"{scheme}://{host if is_host else 'stream'}"
