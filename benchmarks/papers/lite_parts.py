"""The rows of STDnet-ST's Table 1, then each part that STDnetLite adds.

Each model trains for the same number of steps. Finished models are kept, so a stopped run goes on.
"""

import argparse
import json
import os
from operator import attrgetter
from pathlib import Path

from detectron2.evaluation import DatasetEvaluator
from linkers import TABLE_1, TRACKS
from tabulate import tabulate
from training import flat

from stdnet_d2 import VideoEvaluator, cli, load_config
from stdnet_d2.config import with_overrides
from stdnet_d2.engine.detector import load_detector, resolve_config
from stdnet_d2.engine.trainer import Trainer

COLUMNS = "APc", "APxs", "AP50xs", "AP50", "APm"
# Linking has no weights, so the first model serves all of these rows.
FIRST_LINKERS = TABLE_1 | {
    "tracks, by correlation": {**TRACKS, "AFFINITY": "correlation"},
    "tracks": TRACKS,
}
# Each part, and the keys that it takes from the lite config, on top of the parts before it.
PARTS = {
    "+ cell head": """MODEL.STDNET.HEAD MODEL.STDNET.VOTE_THRESH MODEL.STDNET.PROPOSALS_PER_REGION
        MODEL.ROI_HEADS.SCORE_THRESH_TEST MODEL.STDNET.REGION_SCORE_THRESH MODEL.STDNET.CROWDS""",
    "+ light early layers, for speed": """MODEL.STDNET.LIGHT_STEM MODEL.RESNETS.STEM_OUT_CHANNELS
        MODEL.RESNETS.STAGE_CHANNELS MODEL.RESNETS.STAGE_BLOCKS MODEL.STDNET.RCN_CHANNELS
        MODEL.STDNET.RPN_CHANNELS MODEL.STDNET.MAX_REGIONS INPUT.FORMAT SOLVER.BASE_LR
        MODEL.PIXEL_MEAN MODEL.PIXEL_STD""",
    "+ motion": "INPUT.MOTION_LAGS",
    "+ coarse branch": "MODEL.STDNET.COARSE_CHANNELS",
    "+ overlaid crops": "INPUT.OVERLAY_FRACTION INPUT.OBJECT_CROP_FRACTION",
    "+ local contrast": "INPUT.LOCAL_CONTRAST",
    "+ more colour jitter and weight decay": "INPUT.COLOR_JITTER SOLVER.WEIGHT_DECAY",
}


class Linkers(DatasetEvaluator):
    """Several linkers behind one pass of the detector."""

    def __init__(self, evaluators: dict[str, VideoEvaluator]) -> None:
        self.evaluators = evaluators

    def process(self, inputs: list, outputs: list) -> None:
        for evaluator in self.evaluators.values():
            evaluator.process(inputs, outputs)

    def evaluate(self) -> dict:
        return {row: evaluator.evaluate()["bbox"] for row, evaluator in self.evaluators.items()}


def run(folder: Path, settings: dict, linkers: dict, args: argparse.Namespace) -> dict:
    saved = folder / "rows.json"
    if not saved.is_file():
        training = {"SOLVER.MAX_ITER": args.steps, "OUTPUT_DIR": folder, "DATASETS.TEST": "()"}
        training |= {"DATASETS.TRAIN": args.data / "train", "SEED": args.seed}
        config = "--config-file", "Halmstad/stdnet_st_pp_narrow.yaml"
        cli.main(["train", "--resume", *config, *flat(settings | training)])
        cfg = resolve_config(folder / "model_final.pth")
        cfg.DATASETS.TEST, cfg.TEST.MAX_FRAMES_PER_VIDEO = (str(args.data / "val"),), args.frames
        evaluators = {
            row: VideoEvaluator(
                with_overrides(cfg.clone(), flat(linking, "MODEL.LINKING.")), *cfg.DATASETS.TEST
            )
            for row, linking in linkers.items()
        }
        saved.write_text(json.dumps(Trainer.test(cfg, load_detector(cfg), Linkers(evaluators))))
    return json.loads(saved.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    datasets = Path(os.environ.get("DETECTRON2_DATASETS", "datasets"))
    parser.add_argument("--data", type=Path, default=datasets / "halmstad-thermal")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--frames", type=int, default=60, help="scored of each clip; 0 is all")
    parser.add_argument("--output", type=Path, default="output/ablation")
    args = parser.parse_args()
    output = args.output / args.data.name / f"{args.steps}_steps_{args.frames}_frames_{args.seed}"

    lite, settings = load_config("stdnet_st_lite.yaml"), {}
    rows = run(output / "0", settings, FIRST_LINKERS, args)
    settings = {f"MODEL.LINKING.{key}": value for key, value in TRACKS.items()}
    for number, (part, keys) in enumerate(PARTS.items(), 1):
        settings |= {key: attrgetter(key)(lite) for key in keys.split()}
        linkers = {part: TRACKS}
        if number == len(PARTS):
            linkers["the last row without linking"] = {"ENABLED": False}
        rows |= run(output / str(number), settings, linkers, args)
    table = [[row, *(scores[column] for column in COLUMNS)] for row, scores in rows.items()]
    print(tabulate(table, ["", *COLUMNS], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
