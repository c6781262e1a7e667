"""Copy a trained checkpoint into the zoo, without its optimizer and its run's paths."""

import argparse
from pathlib import Path

import torch

from stdnet_d2 import load_config
from stdnet_d2.config.dense_keys import takes_planes
from stdnet_d2.engine.checkpoints.checkpointer import stored_config
from stdnet_d2.engine.checkpoints.weight_files import read_checkpoint
from stdnet_d2.engine.detector import load_detector, resolve_config
from stdnet_d2.engine.export import write_onnx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("checkpoint")
parser.add_argument("name")
parser.add_argument("--threshold", type=float, help="TEST.SCORE_THRESHOLD")
args = parser.parse_args()

checkpoint, cfg = read_checkpoint(args.checkpoint), stored_config(args.checkpoint)
if cfg is None:
    parser.error(f"{args.checkpoint} holds no config")
dense = cfg.MODEL.META_ARCHITECTURE == "STDnetDense"
if takes_planes(cfg):  # whoever trains on from it wants the settings for fine-tuning
    trained, cfg = cfg, load_config("stdnet_st_dense.yaml" if dense else "lstt_planes.yaml")
    cfg.MODEL = trained.MODEL
cfg.MODEL.WEIGHTS, cfg.OUTPUT_DIR = "", f"output/{args.name}"
cfg.DATASETS.TRAIN = cfg.DATASETS.TEST = ()
cfg.DATASETS.CLASSES = checkpoint["classes"]
cfg.INPUT.TRAINED_FRAME_SIZE = []
cfg.TEST.MAX_FRAMES_PER_VIDEO = 0
cfg.TEST.SCORE_THRESHOLD = args.threshold or cfg.TEST.SCORE_THRESHOLD
kept = {key: checkpoint[key] for key in ("format_version", "classes", "anchors")}
weights = {name: tensor.cpu() for name, tensor in checkpoint["model"].items()}
target = Path(__file__).parents[1] / "stdnet_d2" / "weights" / f"{args.name}.pth"
torch.save({**kept, "model": weights, "config": cfg.dump()}, target)
if dense:
    cfg = resolve_config(target)
    write_onnx(load_detector(cfg), cfg, target.with_suffix(".onnx"))
for path in target.parent.glob(f"{args.name}.*"):
    print(f"Wrote {path}: {path.stat().st_size / 1e6:.1f} MB")
