# The recipe of the shipped stdnet_st_lite_sky: stdnet_st_lite, taught Halmstad's four classes.
_BASE_: stdnet_st_dense.yaml
MODEL:
  WEIGHTS: stdnet_st_lite
  LINKING:
    UNCLEAR_CLASS: object
DATASETS:
  TRAIN: ("halmstad_thermal_train", "halmstad_visible_train")
INPUT:
  TRAIN_CROP_SIZE: 128
  OBJECT_CROP_FRACTION: 0.7
  DENSE:
    DEGRADED_FRACTION: 0.2
    STANDING_SCORE: 0.8
DATALOADER:
  NUM_WORKERS: 14
  SHUFFLE_BUFFER_MB: 8000
SOLVER:
  IMS_PER_BATCH: 256
  WARMUP_ITERS: 100
  MAX_ITER: 3000
  MAX_MINUTES: 1.25
  CHECKPOINT_PERIOD: 100000
  AMP:
    ENABLED: True
CUDNN_BENCHMARK: True
SEED: 0
OUTPUT_DIR: output/stdnet_st_dense_sky
