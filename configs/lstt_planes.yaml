# LSTT on planes, with settings for fine-tuning it on a CPU. Set MODEL.WEIGHTS and DATASETS.TRAIN.
_BASE_: [stdnet_st_dense_tune.yaml, Base-LSTT-planes.yaml]
INPUT:
  DENSE:
    LOADING_SHARE: 0.25
SOLVER:
  IMS_PER_BATCH: 8
  BASE_LR: 0.0005
  WARMUP_ITERS: 20
  MAX_ITER: 500
OUTPUT_DIR: output/lstt_planes
