"""Copy a trained checkpoint into the zoo, without its optimizer and its run's paths."""

import argparse
from pathlib import Path

import torch

from stdnet_d2.engine.checkpoints.checkpointer import stored_config
from stdnet_d2.engine.checkpoints.weight_files import read_checkpoint

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkpoint")
parser.add_argument("name")
args = parser.parse_args()

checkpoint, cfg = read_checkpoint(args.checkpoint), stored_config(args.checkpoint)
if cfg is None:
    parser.error(f"{args.checkpoint} holds no config")
cfg.MODEL.WEIGHTS, cfg.OUTPUT_DIR = "", f"output/{args.name}"
cfg.DATASETS.TRAIN = cfg.DATASETS.TEST = ()
cfg.TEST.MAX_FRAMES_PER_VIDEO = 0
kept = {key: checkpoint[key] for key in ("format_version", "classes", "anchors", "model")}
target = Path(__file__).parents[1] / "stdnet_d2" / "weights" / f"{args.name}.pth"
target.parent.mkdir(exist_ok=True)
torch.save({**kept, "config": cfg.dump()}, target)
print(f"Wrote {target}: {target.stat().st_size / 1e6:.1f} MB")
