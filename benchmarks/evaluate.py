"""Time `stdnet-d2 evaluate` beside pycocotools, each as a whole process, from text files.

    python benchmarks/evaluate.py [UAVDT RESULTS] [--skip-pycocotools]

Both read with this project's readers and apply UAVDT's ignore rule, then compute the same bins and
caps. A last run has ten copies of every sequence, to show how time and memory grow.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
COMPARED = ("AP", "AP50", "APxs", "AP50xs")


def score_with_pycocotools(labels: Path, results: Path, output: Path) -> None:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    from stdnet_d2.data import load_dataset, read_results
    from stdnet_d2.evaluation.matching import SIZE_BINS
    from stdnet_d2.evaluation.pooling import pool_videos
    from stdnet_d2.structures import BoxTable

    dataset = load_dataset(str(labels))
    detections = read_results(results, dataset)
    dataset = replace(dataset, videos=tuple(v for v in dataset.videos if v.name in detections))
    pool = pool_videos(dataset, detections, "coco", class_agnostic=True)
    frames = {*pool.labels.frame.tolist(), *pool.detections.frame.tolist()}

    def as_coco(table: BoxTable) -> COCO:
        columns = (table.frame, table.xywh, table.area, table.score)
        rows = enumerate(zip(*(column.tolist() for column in columns), strict=True), 1)
        coco = COCO()
        coco.dataset = {
            "images": [{"id": frame} for frame in frames],
            "categories": [{"id": 1}],
            "annotations": [
                dict(id=i, image_id=frame, category_id=1, bbox=box, area=area, score=s, iscrowd=0)
                for i, (frame, box, area, s) in rows
            ],
        }
        coco.createIndex()
        return coco

    run = COCOeval(as_coco(pool.labels), as_coco(pool.detections), "bbox")
    run.params.areaRng = [[0, 1e10], *map(list, SIZE_BINS.values())]
    run.params.maxDets = list(pool.protocol.caps)
    run.evaluate()
    run.accumulate()
    every, xs = (100 * run.eval["precision"][:, :, 0, size, -1] for size in (0, 1))
    values = (every.mean(), every[0].mean(), xs.mean(), xs[0].mean())
    output.write_text(json.dumps(dict(zip(COMPARED, values, strict=True))))


def copy_sequences(labels: Path, results: Path, target: Path, copies: int) -> tuple[Path, Path]:
    """A UAVDT folder and a results folder of links, with each scored sequence `copies` times."""
    truth, found = target / "UAVDT" / "UAV-benchmark-MOTD_v1.0" / "GT", target / "results"
    truth.mkdir(parents=True)
    found.mkdir()
    for file in results.glob("*.txt"):
        for copy in range(copies):
            name = f"{file.stem}{copy}"
            (found / f"{name}.txt").symlink_to(file.resolve())
            for source in labels.rglob(f"{file.stem}_gt_*.txt"):
                (truth / source.name.replace(file.stem, name)).symlink_to(source.resolve())
    return target / "UAVDT", found


def measure(name: str, arguments: list[str | Path], output: Path) -> tuple[float, float]:
    """Run Python with `arguments`, print a table row, and return its seconds and peak megabytes."""
    command = [sys.executable, *map(str, arguments), "--json", str(output)]
    silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    process = os.posix_spawn(sys.executable, command, os.environ, file_actions=silent)
    _, status, usage = os.wait4(process, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{name} failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    scores = json.loads(output.read_text())
    figures = "".join(f"{scores[key]:9.4f}" for key in COMPARED)
    print(f"{name:28}{seconds:9.2f}{megabytes:9.0f}{figures}", flush=True)
    return seconds, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="?", default=DATA / "uavdt")
    parser.add_argument("results", type=Path, nargs="?", default=DATA / "uavdt-spotnet")
    parser.add_argument("--skip-pycocotools", action="store_true", help="it takes minutes")
    parser.add_argument("--json", type=Path, help=argparse.SUPPRESS)  # the pycocotools process
    args = parser.parse_args()
    if args.json:
        return score_with_pycocotools(args.labels, args.results, args.json)
    if not (args.labels.is_dir() and args.results.is_dir()):
        return print(f"Skipped: needs UAVDT's labels in {args.labels}, results in {args.results}")

    print(f"{'':28}" + "".join(f"{title:>9}" for title in ("seconds", "peak MB", *COMPARED)))
    evaluate = ["-m", "stdnet_d2", "evaluate", "--class-agnostic", "--subset"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        output = folder / "scores.json"
        ours = measure("stdnet-d2 evaluate", [*evaluate, args.labels, args.results], output)
        if not args.skip_pycocotools:
            theirs = measure("pycocotools", [__file__, args.labels, args.results], output)
            print(f"  pycocotools takes {theirs[0] / ours[0]:.1f}× the time")
        # The single copy leaves out the sequences without results, as the ten copies do.
        once, tenfold = (
            measure(
                f"evaluate, {copies}× the rows",
                [*evaluate, *copy_sequences(args.labels, args.results, folder / name, copies)],
                output,
            )
            for name, copies in (("once", 1), ("tenfold", 10))
        )
    time_ratio, memory_ratio = tenfold[0] / once[0], tenfold[1] / once[1]
    print(f"  10× the rows take {time_ratio:.1f}× the time and {memory_ratio:.1f}× the memory")


if __name__ == "__main__":
    main()
