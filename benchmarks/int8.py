"""APc of an ONNX file's int8 form beside its float graph, on the val part of each wild set."""

import argparse
from itertools import islice

from footage import DATASETS
from tabulate import tabulate

from stdnet_d2.data.selection import load_with_frames
from stdnet_d2.evaluation import score_centres
from stdnet_d2.inference import load_pipeline
from stdnet_d2.structures import BoxTable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="stdnet_st_lite")
    parser.add_argument("--frames", type=int, default=0, help="only so many of each clip")
    parser.add_argument("--no-link", action="store_true")
    args = parser.parse_args()
    pipelines = [
        load_pipeline(args.model, settings=["TEST.PRECISION", precision], link=not args.no_link)
        for precision in ("fp32", "auto")
    ]
    rows = []
    for folder in sorted(DATASETS.glob("wild/*/val")):
        dataset, scores = load_with_frames(str(folder), max_frames=args.frames), []
        for pipeline in pipelines:
            found = {}
            for video in dataset.videos:
                frames = islice(video.frames.read(), args.frames or None)
                results = pipeline.run(frames, live=False, fps=video.frames.fps)
                found[video.name] = BoxTable.concat([result.boxes for result in results])
            scores.append(score_centres(dataset, found, class_agnostic=True).ap)
        rows.append([folder.parent.name, *scores, scores[1] - scores[0]])
    print(tabulate(rows, ["Set", "fp32", "int8", "Difference"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
