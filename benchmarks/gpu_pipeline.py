"""The pipeline with its network on a GPU, on generated 720p frames, beside the processor."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice

import numpy as np

from stdnet_d2.data.scenes import Chance, Scene
from stdnet_d2.inference import Pipeline, load_pipeline
from stdnet_d2.structures import BoxTable
from stdnet_d2.threads import usable_cores

CAMERAS = 8


def run(pipeline: Pipeline, frames: list[np.ndarray], count: int, live: bool) -> BoxTable:
    video = islice(cycle([*frames, *frames[-2:0:-1]]), count)
    return BoxTable.concat([r.boxes for r in pipeline.run(enumerate(video), live=live, fps=30)])


def rate(
    pipeline: Pipeline, frames: list[np.ndarray], count: int, live: bool, videos: int
) -> float:
    run(pipeline, frames, min(count, 32), live)
    start = time.perf_counter()
    with ThreadPoolExecutor(videos) as pool:
        list(pool.map(lambda _: run(pipeline, frames, count, live), range(videos)))
    return videos * count / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="stdnet_st_lite", help="a zoo name or a checkpoint")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--frames", type=int, default=800)
    args = parser.parse_args()
    scene = Scene(Chance(0), (1280, 720))
    frames = [scene.film(t)[0] for t in range(16)]
    on_gpu = load_pipeline(args.model, runtime="torch", device=args.device)
    on_cpu = load_pipeline(args.model, device="cpu")

    for name, pipeline in (args.device, on_gpu), (f"{usable_cores()} cores", on_cpu):
        scores = run(pipeline, frames, len(frames), live=False).score
        print(f"{name}: {(scores >= pipeline.threshold).sum()} boxes from the threshold")
        for work, count, live, videos in [
            ("a recording", args.frames, False, 1),
            ("one camera", args.frames // 4, True, 1),
            (f"{CAMERAS} cameras together", args.frames // CAMERAS, True, CAMERAS),
        ]:
            speed = rate(pipeline, frames, count, live, videos)
            print(f"  {work}: {speed:.0f} frames a second", flush=True)


if __name__ == "__main__":
    main()
