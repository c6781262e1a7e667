# `make demo`: the lite model on the clips that tools/demo.py generates.
_BASE_: ../stdnet_st_lite.yaml
DATASETS:
  TRAIN: ("output/demo/train",)
  TEST: ("output/demo/val",)
SOLVER:
  IMS_PER_BATCH: 8
  MAX_ITER: 1500
TEST:
  CLASS_AGNOSTIC: True
SEED: 0
OUTPUT_DIR: output/demo/run
