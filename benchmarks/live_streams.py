"""Watch several 720p RTSP cameras with one `detect`, and count the frames that it skips.

The cameras are a mediamtx server on loopback, fed with footage that was encoded beforehand.
"""

import argparse
import csv
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
from footage import footage

SIZE, FPS = (1280, 720), 15
DETECT = sys.executable, "-m", "stdnet_d2", "detect"


def encode(path: Path) -> None:
    """As a camera does: 2 Mbit/s, a keyframe a second and no reordering."""
    frames = footage("sparse", SIZE, 30)
    frames += frames[::-1]
    options = {"preset": "veryfast", "tune": "zerolatency", "g": str(FPS)}
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", FPS, options, bit_rate=2_000_000)
        stream.codec_context.width, stream.codec_context.height = SIZE
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())


def start_server(folder: Path) -> tuple[subprocess.Popen, int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "server.yml").write_text(
        f'{{rtspAddress: "127.0.0.1:{port}", rtspTransports: [tcp], logLevel: error, rtmp: false,'
        " hls: false, webrtc: false, srt: false, paths: {all_others: {}}}"
    )
    server = subprocess.Popen(["mediamtx", "server.yml"], cwd=folder)
    time.sleep(1)
    return server, port


def watch(clip: Path, seconds: int, addresses: list[str], flags: list[str]) -> tuple[float, ...]:
    """Loop `clip` to each address in real time. Return `detect`'s cores, peak MB and end time."""
    with ExitStack() as stack:
        source = stack.enter_context(av.open(str(clip)))
        options = {"rtsp_transport": "tcp"}
        cameras = [stack.enter_context(av.open(a, "w", "rtsp", options)) for a in addresses]
        for camera in cameras:
            camera.add_stream_from_template(source.streams.video[0])
            camera.start_encoding()
        packets = [bytes(packet) for packet in source.demux() if packet.size]
        process = subprocess.Popen([*DETECT, *addresses, *flags])
        start = time.monotonic()
        for index in range(seconds * FPS):
            time.sleep(max(start + index / FPS - time.monotonic(), 0))
            for camera in cameras:
                copy = av.Packet(packets[index % len(packets)])
                copy.stream, copy.time_base = camera.streams[0], Fraction(1, FPS)
                copy.pts = copy.dts = index
                camera.mux(copy)
        process.send_signal(signal.SIGINT)
        stopped = time.time()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("detect failed")
    return (usage.ru_utime + usage.ru_stime) / seconds, usage.ru_maxrss / 1024, stopped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to detect.")
    parser.add_argument("--streams", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=40)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        encode(clip := folder / "clip.mkv")
        warm_up = [*DETECT, clip, "--live", "--output", folder / "warm", *flags]
        subprocess.run(warm_up, check=True)  # Numba compiles once, into its cache
        server, port = start_server(folder)
        try:
            addresses = [f"rtsp://127.0.0.1:{port}/camera{n}" for n in range(args.streams)]
            flags += ["--output", scratch]
            cores, memory, stopped = watch(clip, args.seconds, addresses, flags)
        finally:
            server.kill()
        streams = [list(csv.DictReader(path.open())) for path in folder.glob("*.times")]
    done = sum(map(len, streams))
    skipped = sum(int(rows[-1]["frame"]) for rows in streams) - done
    lag = stopped - min(datetime.fromisoformat(rows[-1]["time"]).timestamp() for rows in streams)
    print(
        f"{len(streams)} streams of 720p at {FPS} fps for {args.seconds} s: {done} frames done, "
        f"{skipped} skipped, {lag:.2f} s behind at the end; {cores:.2f} cores, {memory:.0f} MB"
    )


if __name__ == "__main__":
    main()
