# The recipe of the shipped stdnet_st_lite_sky: stdnet_st_lite, taught Halmstad's four classes.
_BASE_: stdnet_st_dense.yaml
MODEL:
  WEIGHTS: stdnet_st_lite
  LINKING:
    UNCLEAR_CLASS: object
DATASETS:
  # The thermal clips count twice: they hold nearly all of the tiny objects.
  TRAIN: ("halmstad_thermal_train", "halmstad_thermal_train", "halmstad_visible_train")
INPUT:
  TRAIN_CROP_SIZE: 96
  OBJECT_CROP_FRACTION: 0.7
  DENSE:
    DEGRADED_FRACTION: 0.1
    ZOOMED_FRACTION: 0.15
    LOADING_SHARE: 0.35
    ZOOM: 1.4
    ANY_ORIENTATION: False
    STANDING_SCORE: 0.8
DATALOADER:
  SHUFFLE_BUFFER_MB: 2500
SOLVER:
  BASE_LR: 0.002
  WARMUP_ITERS: 100
  MAX_ITER: 10000
  MAX_MINUTES: 14
  NAMER_FRAMES: 100000
  CHECKPOINT_PERIOD: 100000
  AMP:
    ENABLED: True
SEED: 0
OUTPUT_DIR: output/stdnet_st_dense_sky
