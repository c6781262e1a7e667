# STDnetDense, the network of the zoo's stdnet_st_lite, with settings for a short run on a CPU.
VERSION: 2
MODEL:
  META_ARCHITECTURE: STDnetDense
  BACKBONE:
    NAME: build_dense_backbone
  ROI_HEADS:
    NUM_CLASSES: 1
    SCORE_THRESH_TEST: 0.12
  LINKING:
    ENABLED: True
    METHOD: tracks
INPUT:
  FORMAT: BGR
  TRAIN_CROP_SIZE: 96
  OBJECT_CROP_FRACTION: 0.5
  DENSE:  # one short clip is learnt by heart unless it is shown in many ways
    ANY_ORIENTATION: True
    DEGRADED_FRACTION: 0.2
    ZOOMED_FRACTION: 0.6
    ZOOM: 1.7
    LOADING_SHARE: 0.16
DATALOADER:
  SHUFFLE_BUFFER_MB: 600
SOLVER:
  OPTIMIZER: AdamW
  IMS_PER_BATCH: 32
  BASE_LR: 0.0015
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  MAX_ITER: 2000
  CHECKPOINT_PERIOD: 2000
  CLIP_GRADIENTS:
    ENABLED: True
    CLIP_TYPE: full_model
    CLIP_VALUE: 5.0
TEST:
  DETECTIONS_PER_IMAGE: 100000
OUTPUT_DIR: output/stdnet_st_dense
