# The recipe for a model like stdnet_st_lite, on one large GPU. MODEL_ZOO.md has more.
_BASE_: stdnet_st_dense.yaml
DATASETS:
  # The turret's five clips would be lost among the others' 353, so they count four times.
  TRAIN:
    - halmstad_thermal_train
    - halmstad_visible_train
    - datasets/hit-uav/train
    - datasets/drone-turret/train
    - datasets/drone-turret/train
    - datasets/drone-turret/train
    - datasets/drone-turret/train
  MERGE_CLASSES: True
INPUT:
  TRAIN_CROP_SIZE: 176
  OBJECT_CROP_FRACTION: 0.6
  DENSE:
    GENERATED_FRACTION: 0.72
    PAINTED_FRACTION: 0.5
    DEGRADED_FRACTION: 0.4
    ZOOMED_FRACTION: 0.6
    ZOOM: 2.2
    STANDING_SCORE: 0.65
    TIGHT_BOXES: True
    ANY_ORIENTATION: True
    ANY_COLOUR: True
    LOADING_SHARE: 0.1
DATALOADER:
  NUM_WORKERS: 14
  SHUFFLE_BUFFER_MB: 50000
SOLVER:
  OPTIMIZER: Muon
  IMS_PER_BATCH: 256
  BASE_LR: 0.003
  WEIGHT_DECAY: 0.03
  WARMUP_ITERS: 600
  MAX_ITER: 40000
  CHECKPOINT_PERIOD: 4000
  AMP:
    ENABLED: True
CUDNN_BENCHMARK: True
SEED: 0
OUTPUT_DIR: output/stdnet_st_dense_zoo
